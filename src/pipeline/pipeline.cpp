// A pipeline's checks and choices, and its runs that overlap nothing.
#include "pipeline/pipeline.hpp"

#include <algorithm>
#include <numeric>

#include "buffer/overlap.hpp"
#include "io/io.hpp"

namespace zcopy::core {
namespace {

constexpr size_t kDefaultStreams = 3;
constexpr size_t kMaxStreams = 64;

std::string name_of(size_t array) { return "array " + std::to_string(array); }

size_t stream_count(size_t asked) {
  if (asked > kMaxStreams) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, asked, " streams are more than the limit of ", kMaxStreams,
         "; three usually overlap fully");
  }
  return asked != 0 ? asked : kDefaultStreams;
}

}  // namespace

Pipeline::Pipeline(std::shared_ptr<Workspace> workspace, const zcopy_pipeline_options& options)
    : workspace_(std::move(workspace)),
      chunk_items_(options.chunk_items),
      lanes_(stream_count(options.streams)) {}

void Pipeline::run(std::vector<Array> arrays, size_t items, const Callback& callback) {
  check_arrays(arrays, items);
  if (items == 0) return;
  const bool in_place = all_in_place(arrays, items);
  if (!in_place && workspace_->policy().require_in_place) {
    fail(ZCOPY_ERROR_NOT_IN_PLACE,
         "require_in_place is set, but an array would be copied; zcopy_query_placement says why");
  }
  const bool serial = in_place || is_one_pinned_chunk(arrays, items);
  for (const Array& array : arrays) {
    if (!array.buffer) continue;
    array.buffer->check(ZCOPY_ACTION_BIND);
    const auto [used, access] = map_for(arrays, *array.buffer, items);
    serial ? Buffer::front(array.buffer, used.bytes)
                 ->check(writes(access) ? ZCOPY_ACTION_RUN_WRITE : ZCOPY_ACTION_RUN_READ)
           : array.buffer->check_map(array.buffer.get(), array.buffer->in_storage(used), access);
  }
  for (const Array& array : arrays) {
    if (array.buffer) array.buffer->bind();
  }
  FirstFailure failure;
  if (serial) {
    // A run binds the buffer that a pointer leads into, which a pipeline must not be seen to do.
    std::vector<Buffer::Ptr> ordinary;
    for (const Array& array : arrays) {
      const Buffer::Ptr found =
          array.buffer ? nullptr
                       : Buffer::at_pointer(workspace_, {.source = HostMemory(),
                                                         .host = array.host,
                                                         .bytes = items * array.item_bytes,
                                                         .device_access = array.access});
      if (found && !found->is_bound()) ordinary.push_back(found);
    }
    failure.attempt([&] { run_serial(arrays, items, callback); });
    for (const Buffer::Ptr& buffer : ordinary) failure.attempt([&] { buffer->unbind(); });
    return failure.rethrow();
  }

  size_t mapped = 0;
  failure.attempt([&] {
    for (; mapped < arrays.size(); ++mapped) {
      Array& array = arrays[mapped];
      if (!array.buffer) continue;
      const auto [used, access] = map_for(arrays, *array.buffer, items);
      array.host = static_cast<std::byte*>(array.buffer->map(used, access, {}, nullptr));
    }
    run_overlapped(arrays, items, callback);
  });
  for (const Array& array : std::span(arrays).first(mapped)) {
    if (array.buffer) failure.attempt([&] { array.buffer->unmap({}, nullptr); });
  }
  failure.rethrow();
}

// Arrays of one buffer share its map, so each asks for what all of them need.
std::pair<Range, zcopy_access> Pipeline::map_for(const std::vector<Array>& arrays,
                                                 const Buffer& buffer, size_t items) {
  std::pair map(Range{0, buffer.storage().request().is(kImage) ? buffer.size() : 0}, ZCOPY_READ);
  for (const Array& array : arrays) {
    if (array.buffer.get() != &buffer) continue;
    map.first.bytes = std::max(map.first.bytes, items * array.item_bytes);
    if (writes(array.access)) map.second = ZCOPY_READ_WRITE;
  }
  return map;
}

void Pipeline::check_arrays(const std::vector<Array>& arrays, size_t items) const {
  if (arrays.empty()) fail(ZCOPY_ERROR_INVALID_ARGUMENT, "there are no arrays; pass at least one");
  std::vector<Range> addresses;
  for (const Array& array : arrays) {
    if (array.item_bytes == 0 || array.access == ZCOPY_WRITE ||
        (array.buffer && array.host != nullptr)) {
      fail(ZCOPY_ERROR_INVALID_ARGUMENT, "array ", addresses.size(),
           " is not sound; give a pointer or a buffer, an item size, and "
           "ZCOPY_READ, ZCOPY_OVERWRITE or ZCOPY_READ_WRITE");
    }
    workspace_->device().check_size(array.item_bytes);
    if (items > SIZE_MAX / 2 / array.item_bytes) {
      fail(ZCOPY_ERROR_TOO_LARGE, items, " items of ", array.item_bytes,
           " bytes overflow; check the count");
    }
    const size_t bytes = items * array.item_bytes;
    if (array.buffer) {
      array.buffer->require_attached();
      if (array.buffer->image_view() != nullptr) {
        fail(ZCOPY_ERROR_UNSUPPORTED, "array ", addresses.size(),
             " is an image of a buffer, and a pipeline cuts up plain bytes; pass that buffer");
      }
      array.buffer->in_storage({0, bytes});
      array.buffer->require_access(reads(array.access), writes(array.access));
    }
    void* start = array.buffer ? array.buffer->host_pointer() : array.host;
    const Range mine = array.buffer && start == nullptr ? Range() : host_addresses(start, bytes);
    if (!array.buffer) require_hosts(mine, writes(array.access));
    for (size_t i = 0; i < addresses.size(); ++i) {
      if (addresses[i] != mine && addresses[i].overlaps(mine) &&
          (writes(array.access) || writes(arrays[i].access))) {
        fail(ZCOPY_ERROR_OVERLAP, "arrays ", i, " and ", addresses.size(),
             " overlap and one is written; separate them");
      }
    }
    addresses.push_back(mine);
  }
}

// Whether each chunk of the buffer, `step` bytes apart, has that placement and a cl_mem here.
bool Pipeline::can_lend(const Buffer& buffer, zcopy_placement placement, size_t step) const {
  Storage& storage = buffer.storage();
  // Early versions of Arm's import have no sub-buffers.
  if (storage.choice().route == ZCOPY_ROUTE_ARM_IMPORT && (buffer.offset() | step) != 0)
    return false;
  return storage.choice().placement == placement && storage.state().maps == 0 &&
         !storage.uses_pointers() && !storage.request().is(kImage) &&
         storage.workspace().context() == workspace_->context() &&
         (buffer.offset() | step) % workspace_->sub_buffer_alignment() == 0;
}

bool Pipeline::is_one_pinned_chunk(const std::vector<Array>& arrays, size_t items) const {
  return overlapped_chunk_items(arrays, items) == items &&
         std::ranges::all_of(arrays, [&](const Array& array) {
           // Arrays of one storage get device memory of their own in a larger run, and so must
           // here.
           const auto shares = [&](const Array& other) {
             return other.buffer && &other.buffer->storage() == &array.buffer->storage();
           };
           return array.buffer && can_lend(*array.buffer, ZCOPY_MIRRORED, 0) &&
                  std::ranges::count_if(arrays, shares) == 1;
         });
}

bool Pipeline::all_in_place(const std::vector<Array>& arrays, size_t items) const {
  const size_t chunk = chunk_items(arrays, items, workspace_->device().max_allocation);
  return std::ranges::all_of(arrays, [&](const Array& array) {
    const size_t step = chunk < items ? chunk * array.item_bytes : 0;
    if (array.buffer) return can_lend(*array.buffer, ZCOPY_IN_PLACE, step);
    const Range addresses{address_of(array.host), items * array.item_bytes};
    if (const auto other =
            find_conflict(addresses, true, When::kEver, [](const Claimant&) { return false; })) {
      const Ownership state = other->storage->state();
      return step == 0 && state.maps + state.runs == 0 &&
             (state.unbound == 0 || !writes(other->storage->device_access())) &&
             !other->storage->has_neighbours() &&
             other->storage->starts_with(addresses, workspace_->context()) &&
             covers(other->storage->device_access(), array.access) &&
             other->storage->choice().placement == ZCOPY_IN_PLACE;
    }
    // The first two chunks have the worst alignment that any has.
    return std::ranges::all_of(std::initializer_list<size_t>{0, step}, [&](size_t offset) {
      Request request = wrap_request(*workspace_, array.host + offset,
                                     std::min(chunk, items) * array.item_bytes, array.access, {});
      // As a preference it gives the same choice, but no failure.
      if (request.policy.require_in_place) request.policy.preferred = ZCOPY_IN_PLACE;
      request.policy.require_in_place = false;
      return choose(workspace_->site(), request).placement == ZCOPY_IN_PLACE;
    });
  });
}

size_t Pipeline::chunk_items(const std::vector<Array>& arrays, size_t items,
                             size_t chunk_bytes) const {
  const size_t widest = std::ranges::max(arrays, {}, &Array::item_bytes).item_bytes;
  const size_t most = workspace_->device().max_allocation / widest;
  if (chunk_items_ != 0) return std::min({chunk_items_, most, items});
  const size_t fitting = std::clamp<size_t>(chunk_bytes / widest, 1, most);
  if (fitting >= items) return items;
  // Chunks that start on pages keep each array's alignment.
  size_t multiple = 1;
  for (const Array& array : arrays)
    multiple = std::max(multiple, page_size() / std::gcd(page_size(), array.item_bytes));
  return fitting >= multiple ? fitting / multiple * multiple : fitting;
}

Pipeline::Lane& Pipeline::lane(size_t index) {
  Lane& chosen = lanes_[index % lanes_.size()];
  if (!chosen.queue) chosen.queue = workspace_->make_queue();
  return chosen;
}

// With nothing to move, or only one chunk, there is nothing to overlap, so each chunk is an
// ordinary run.
void Pipeline::run_serial(const std::vector<Array>& arrays, size_t items,
                          const Callback& callback) {
  const size_t chunk = chunk_items(arrays, items, workspace_->device().max_allocation);
  std::shared_ptr<Queue> queue = workspace_->queue();
  if (!queue->in_order()) (queue = lane(0).queue)->follow(*workspace_->queue());
  std::vector<cl_mem> mems(arrays.size());
  for (size_t first = 0; first < items; first += chunk) {
    const size_t count = std::min(chunk, items - first);
    Io io(workspace_);
    io.set_queue(queue);
    for (size_t i = 0; i < arrays.size(); ++i) {
      const Array& array = arrays[i];
      const Range part{first * array.item_bytes, count * array.item_bytes};
      std::shared_ptr<Buffer> buffer = array.buffer;
      if (buffer && part.bytes < buffer->size()) buffer = Buffer::view(buffer, part);
      buffer ? io.set_buffer(name_of(i), array.access, buffer, part.bytes)
             : io.set_pointer(name_of(i), array.access, array.host + part.offset, part.bytes);
    }
    io.begin();
    for (size_t i = 0; i < arrays.size(); ++i) mems[i] = io.bound_buffer(name_of(i), "").mem();
    {
      const Track::Span span = queue->trace("kernel", 0);
      callback({sizeof(zcopy_chunk), queue->get(), mems.data(), first, count});
    }
    io.end({});
  }
}

}  // namespace zcopy::core
