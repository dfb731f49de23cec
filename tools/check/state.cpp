#include "check/state.hpp"

namespace zcopy::checker {

Spans Family::mapped() const {
  Spans all;
  for (const auto& map : maps) all += map->spans;
  return all;
}

const Spans& Family::unwritten() {
  if (epoch_ != state().epoch || is_imported) unwritten_ = {};
  return unwritten_;
}

void Family::set_unwritten(Spans spans) {
  constexpr size_t kMostSpans = 4096;
  unwritten_ = spans.count() > kMostSpans ? Spans() : std::move(spans);
  epoch_ = state().epoch;
}

void Family::mark_written(const Spans& spans) {
  if (spans.overlaps(unwritten())) set_unwritten(unwritten() - spans);
}

bool Object::descends_from(const Object* other) const {
  return this == other || (parent && parent->descends_from(other));
}

Spans Object::addresses(const Spans& spans) const {
  if (family->wrap) return family->wrap->addresses(spans);
  return pointer != nullptr ? spans.shifted(address_of(pointer)) : Spans();
}

State& state() {
  static auto* const instance = new State;
  return *instance;
}

std::shared_ptr<Object> object_of(Memory& memory, const Stack& created) {
  if (memory.kept.has_value()) return std::any_cast<std::shared_ptr<Object>>(memory.kept);
  const auto parent = memory.parent ? object_of(*memory.parent) : nullptr;
  auto object = std::make_shared<Object>(Object{
      .subject = std::shared_ptr<Subject>(new Subject{memory.type, memory.bytes, memory.flags,
                                                      created, parent ? parent->subject : nullptr}),
      .family = parent ? parent->family : std::make_shared<Family>(),
      .parent = parent,
      .whole = memory.whole(),
      .pointer = memory.pointer,
      .is_image = memory.image.has_value()});
  // With atomics, SVM is shared while kernels run.
  object->family->is_imported |=
      memory.is_imported || (memory.pointer != nullptr && (memory.flags & CL_MEM_SVM_ATOMICS) != 0);
  if (!parent && memory.host == nullptr && !object->is_fine_grained())
    object->family->set_unwritten(object->whole);
  memory.kept = object;
  return object;
}

}  // namespace zcopy::checker
