#include "check/state.hpp"

#include "check/records.hpp"
#include "check/window.hpp"

namespace zcopy::checker {

Rows ImageLayout::rows(const size_t* origin, const size_t* region) const {
  const size_t y_pitch = rows_are_slices ? slice_pitch : row_pitch;
  return {origin[0] * pixel_bytes + origin[1] * y_pitch + origin[2] * slice_pitch,
          region[0] * pixel_bytes,
          region[1],
          region[2],
          y_pitch,
          slice_pitch};
}

Spans Family::mapped() const {
  Spans all;
  for (const auto& map : maps) all += map->spans;
  return all;
}

void* Map::given() const { return window ? window->pointer() : pointer; }

const Spans& Family::unwritten() {
  if (epoch_ != state().epoch || is_foreign) unwritten_ = {};
  return unwritten_;
}

void Family::set_unwritten(Spans spans) {
  constexpr size_t kMostSpans = 1024;
  unwritten_ = spans.count() > kMostSpans ? Spans() : std::move(spans);
  epoch_ = state().epoch;
}

Spans Object::whole() const {
  constexpr std::array<size_t, 3> kCorner{};
  return image ? image_spans(*this, kCorner.data(), image->size.data())
               : Spans(origin, subject->bytes);
}

bool Object::descends_from(const Object* other) const {
  return this == other || (parent && parent->descends_from(other));
}

std::shared_ptr<Object> State::find(cl_mem mem) const {
  const auto found = objects.find(mem);
  return found == objects.end() ? nullptr : found->second;
}

std::shared_ptr<Object> State::find_svm(const void* pointer) const {
  const auto after = svm.upper_bound(address_of(pointer));
  if (after == svm.begin()) return nullptr;
  const auto& [begin, object] = *std::prev(after);
  return address_of(pointer) - begin < object->subject->bytes ? object : nullptr;
}

bool State::samples(size_t key) {
  constexpr size_t kMostKeys = 100'000;
  if (uses_.size() > kMostKeys) uses_.clear();
  return is_thorough() || is_sampled(uses_[key]++);
}

Spans State::incoming_to(const Mirror& mirror) const {
  Spans all;
  for (const Spans& addresses : incoming) all += mirror.offsets(addresses);
  return all;
}

State& state() {
  static auto* const instance = new State;
  return *instance;
}

bool is_thorough() {
  static const bool thorough = std::getenv(kThoroughVariable) != nullptr;
  return thorough;
}

std::shared_ptr<Object> find_object(cl_mem mem) {
  const Lock lock(state().mutex);
  return state().find(mem);
}

Spans buffer_spans(const Object& object, size_t offset, size_t bytes) {
  const size_t size = object.subject->bytes;
  if (object.image || offset > size || bytes > size - offset) return {};
  return {object.origin + offset, bytes};
}

Spans image_spans(const Object& object, const size_t* origin, const size_t* region) {
  if (!object.image || origin == nullptr || region == nullptr) return {};
  for (size_t i = 0; i < 3; ++i) {
    const size_t size = object.image->size[i];
    if (origin[i] > size || region[i] > size - origin[i]) return {};
  }
  return Spans(object.image->rows(origin, region)).shifted(object.origin);
}

bool host_may(const Object& object, bool read, bool write) {
  const cl_mem_flags forbidding = CL_MEM_HOST_NO_ACCESS | (read ? CL_MEM_HOST_WRITE_ONLY : 0) |
                                  (write ? CL_MEM_HOST_READ_ONLY : 0);
  return !object.family->mirror || (object.flags() & forbidding) == 0;
}

}  // namespace zcopy::checker
