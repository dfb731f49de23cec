#include "pipeline/pipeline.hpp"

#include <algorithm>
#include <numeric>

#include "buffer/open.hpp"
#include "buffer/refusals.hpp"
#include "buffer/requests.hpp"
#include "buffer/views.hpp"
#include "io/io.hpp"
#include "storage/overlap.hpp"

namespace zcopy::core {
namespace {

constexpr size_t kDefaultStreams = 3;
constexpr size_t kMaxStreams = 64;

std::string name_of(size_t array) { return "array " + std::to_string(array); }

size_t stream_count(const Device& device, size_t asked) {
  if (asked > kMaxStreams) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, asked, " streams are more than the limit of ", kMaxStreams,
         "; three usually overlap fully");
  }
  if (device.has(Quirk::kSharedKernelState)) return 1;
  return asked != 0 ? asked : kDefaultStreams;
}

void check_arrays(const Device& device, const PipelineArrays& arrays, size_t items) {
  if (arrays.empty()) fail(ZCOPY_ERROR_INVALID_ARGUMENT, "there are no arrays; pass at least one");
  std::vector<Range> addresses;
  for (const PipelineArray& array : arrays) {
    if (array.item_bytes == 0 || array.access == ZCOPY_WRITE ||
        (array.buffer && array.host != nullptr)) {
      fail(ZCOPY_ERROR_INVALID_ARGUMENT, "array ", addresses.size(),
           " is not sound; give a pointer or a buffer, an item size, and "
           "ZCOPY_READ, ZCOPY_OVERWRITE or ZCOPY_READ_WRITE");
    }
    device.check_size(array.item_bytes);
    if (items > SIZE_MAX / 2 / array.item_bytes) {
      fail(ZCOPY_ERROR_TOO_LARGE, items, " items of ", array.item_bytes,
           " bytes overflow; check the count");
    }
    const size_t bytes = items * array.item_bytes;
    if (array.buffer) {
      require_attached(*array.buffer);
      if (array.buffer->view().image) {
        fail(ZCOPY_ERROR_UNSUPPORTED, "array ", addresses.size(),
             " is an image of a buffer, and a pipeline cuts up plain bytes; pass that buffer");
      }
      if (writes(array.access) && array.buffer->has_gaps()) {
        fail(ZCOPY_ERROR_UNSUPPORTED, "array ", addresses.size(),
             " is an image with padding, which a pipeline would overwrite; pass plain memory");
      }
      array.buffer->in_storage({0, bytes});
      require_access(*array.buffer, reads(array.access), writes(array.access));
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

struct BufferUse {
  Range range;
  zcopy_access access;
};

// Arrays of one buffer share its map, so each asks for what all of them need.
BufferUse use_of(const Buffer& buffer, const PipelineArrays& arrays, size_t items) {
  // An image is mapped whole, as the items need not end with a row.
  BufferUse use{{0, buffer.image() != nullptr ? buffer.size() : 0}, ZCOPY_READ};
  for (const PipelineArray& array : arrays) {
    if (array.buffer.get() != &buffer) continue;
    use.range.bytes = std::max(use.range.bytes, items * array.item_bytes);
    if (writes(array.access)) use.access = ZCOPY_READ_WRITE;
  }
  return use;
}

void check_buffer(const Buffer::Ptr& buffer, BufferUse use, bool is_serial) {
  require_allowed(*buffer, ZCOPY_ACTION_BIND);
  if (is_serial) {
    const zcopy_action run = writes(use.access) ? ZCOPY_ACTION_RUN_WRITE : ZCOPY_ACTION_RUN_READ;
    require_allowed(*make_prefix(buffer, use.range.bytes), run);
  } else {
    require_mappable(*buffer, buffer.get(), buffer->in_storage(use.range), use.access);
  }
}

Range addresses_of(const PipelineArray& array, size_t items) {
  return {address_of(array.host), items * array.item_bytes};
}

// Whether a pointer to the start of a buffer's memory can stand for it in a run, and be in place.
bool can_stand_for(Storage& storage, Range addresses, zcopy_access access, cl_context context) {
  const Allocation& allocation = storage.allocation();
  const Ownership ownership = storage.ownership();
  if (ownership.maps + ownership.runs > 0 || storage.has_neighbours()) return false;
  if (ownership.unbound > 0 && allocation.device_writes()) return false;
  return allocation.can_serve_pointer(addresses, context) &&
         covers(allocation.device_access(), access) && allocation.placement() == ZCOPY_IN_PLACE;
}

}  // namespace

Pipeline::Pipeline(std::shared_ptr<Workspace> workspace, const zcopy_pipeline_options& options)
    : workspace_(std::move(workspace)),
      chunk_items_(options.chunk_items),
      overlapped_(*workspace_, stream_count(workspace_->device(), options.streams)) {}

void Pipeline::run(PipelineArrays arrays, size_t items, const ChunkCallback& callback) {
  check_arrays(workspace_->device(), arrays, items);
  if (items == 0) return;
  const bool in_place = all_in_place(arrays, items);
  if (!in_place && workspace_->policy().require_in_place) {
    fail(ZCOPY_ERROR_NOT_IN_PLACE,
         "require_in_place is set, but an array would be copied; zcopy_query_placement says why");
  }
  // With nothing to move, or only one chunk, there is nothing to overlap.
  const bool is_serial = in_place || is_one_pinned_chunk(arrays, items);
  for (const PipelineArray& array : arrays) {
    if (array.buffer) check_buffer(array.buffer, use_of(*array.buffer, arrays, items), is_serial);
  }

  for (const PipelineArray& array : arrays) {
    if (array.buffer) {
      array.buffer->bind();
    } else {
      order_after_runs(addresses_of(array, items), *workspace_->queue(), writes(array.access));
    }
  }
  if (is_serial) {
    run_serial(arrays, items, callback);
  } else {
    run_overlapped(std::move(arrays), items, callback);
  }
}

size_t Pipeline::chunk_items(const PipelineArrays& arrays, size_t items, size_t chunk_bytes) const {
  const size_t widest = std::ranges::max(arrays, {}, &PipelineArray::item_bytes).item_bytes;
  const size_t most = workspace_->device().max_allocation / widest;
  if (chunk_items_ != 0) return std::min({chunk_items_, most, items});
  const size_t fitting = std::clamp<size_t>(chunk_bytes / widest, 1, most);
  if (fitting >= items) return items;
  // Chunks that start on pages keep each array's alignment.
  size_t multiple = 1;
  for (const PipelineArray& array : arrays)
    multiple = std::max(multiple, page_size() / std::gcd(page_size(), array.item_bytes));
  return fitting >= multiple ? fitting / multiple * multiple : fitting;
}

size_t Pipeline::overlapped_chunk_items(const PipelineArrays& arrays, size_t items) const {
  const size_t widest = std::ranges::max(arrays, {}, &PipelineArray::item_bytes).item_bytes;
  return chunk_items(arrays, items, OverlappedRuns::chunk_bytes_for(items * widest));
}

// Whether each chunk of the buffer, `step` bytes apart, has that placement and a cl_mem here.
bool Pipeline::can_bind_chunks(const Buffer& buffer, zcopy_placement placement, size_t step) const {
  const Allocation& allocation = buffer.allocation();
  if (allocation.placement() != placement ||
      allocation.workspace->context() != workspace_->context())
    return false;
  if (allocation.lacks_cl_mem() || buffer.image() != nullptr) return false;
  if (buffer.storage().ownership().maps > 0) return false;
  // Early versions of Arm's import have no sub-buffers.
  if (allocation.choice.route == ZCOPY_ROUTE_ARM_IMPORT) return buffer.offset() == 0 && step == 0;
  const size_t alignment = workspace_->sub_buffer_alignment();
  return buffer.offset() % alignment == 0 && step % alignment == 0;
}

bool Pipeline::is_pointer_in_place(const PipelineArray& array, size_t items, size_t chunk) const {
  const Range addresses = addresses_of(array, items);
  for (const Claimant& other : open_claimants_of(addresses)) {
    if (other.storage->allocation().origin == Origin::kPointer) continue;
    return chunk == items &&
           can_stand_for(*other.storage, addresses, array.access, workspace_->context());
  }
  const size_t chunk_bytes = chunk * array.item_bytes;
  const auto is_in_place_at = [&](size_t offset) {
    Request request = wrap_request(*workspace_, array.host + offset, chunk_bytes, array.access, {});
    // As a preference it gives the same choice, but no failure.
    if (request.policy.require_in_place) request.policy.preferred = ZCOPY_IN_PLACE;
    request.policy.require_in_place = false;
    return choose(workspace_->site(), request).placement == ZCOPY_IN_PLACE;
  };
  // The first two chunks have the worst alignment that any has.
  return is_in_place_at(0) && (chunk == items || is_in_place_at(chunk_bytes));
}

bool Pipeline::all_in_place(const PipelineArrays& arrays, size_t items) const {
  const size_t chunk = chunk_items(arrays, items, workspace_->device().max_allocation);
  return std::ranges::all_of(arrays, [&](const PipelineArray& array) {
    if (!array.buffer) return is_pointer_in_place(array, items, chunk);
    return can_bind_chunks(*array.buffer, ZCOPY_IN_PLACE,
                           chunk < items ? chunk * array.item_bytes : 0);
  });
}

bool Pipeline::is_one_pinned_chunk(const PipelineArrays& arrays, size_t items) const {
  if (overlapped_chunk_items(arrays, items) != items) return false;
  for (const PipelineArray& array : arrays) {
    if (!array.buffer || !can_bind_chunks(*array.buffer, ZCOPY_MIRRORED, 0)) return false;
    // Arrays of one storage get device memory of their own in a larger run, and so must here.
    const auto shares = [&](const PipelineArray& other) {
      return other.buffer && &other.buffer->storage() == &array.buffer->storage();
    };
    if (std::ranges::count_if(arrays, shares) > 1) return false;
  }
  return true;
}

void Pipeline::run_serial(const PipelineArrays& arrays, size_t items,
                          const ChunkCallback& callback) {
  // A run binds the buffer that a pointer leads into, which a pipeline must not be seen to do.
  std::vector<Buffer::Ptr> were_unbound;
  for (const PipelineArray& array : arrays) {
    if (array.buffer) continue;
    const Buffer::Ptr found = buffer_at_pointer(workspace_, {.source = HostMemory(),
                                                             .host = array.host,
                                                             .bytes = items * array.item_bytes,
                                                             .device_access = array.access});
    if (found && !found->is_bound()) were_unbound.push_back(found);
  }
  FirstFailure failure;
  failure.attempt([&] { run_chunks_as_runs(arrays, items, callback); });
  for (const Buffer::Ptr& buffer : were_unbound) failure.attempt([&] { buffer->unbind(); });
  failure.rethrow();
}

void Pipeline::run_chunks_as_runs(const PipelineArrays& arrays, size_t items,
                                  const ChunkCallback& callback) {
  const size_t chunk = chunk_items(arrays, items, workspace_->device().max_allocation);
  std::shared_ptr<Queue> queue = workspace_->queue();
  // The callback is promised an in-order queue.
  if (!queue->in_order()) {
    queue = overlapped_.queue(0);
    queue->follow(*workspace_->queue());
  }
  std::vector<cl_mem> mems(arrays.size());
  for (size_t first = 0; first < items; first += chunk) {
    const size_t count = std::min(chunk, items - first);
    Io io(workspace_);
    io.set_queue(queue);
    for (size_t i = 0; i < arrays.size(); ++i) {
      const PipelineArray& array = arrays[i];
      const Range part{first * array.item_bytes, count * array.item_bytes};
      if (array.buffer) {
        const bool is_whole = part.bytes == array.buffer->size();
        io.set_buffer(name_of(i), array.access,
                      is_whole ? array.buffer : make_view(array.buffer, part), {0, part.bytes});
      } else {
        io.set_pointer(name_of(i), array.access, array.host + part.offset, part.bytes);
      }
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

void Pipeline::run_overlapped(PipelineArrays arrays, size_t items, const ChunkCallback& callback) {
  size_t mapped = 0;
  FirstFailure failure;
  failure.attempt([&] {
    for (; mapped < arrays.size(); ++mapped) {
      PipelineArray& array = arrays[mapped];
      if (!array.buffer) continue;
      const BufferUse use = use_of(*array.buffer, arrays, items);
      array.host = static_cast<std::byte*>(array.buffer->map(use.range, use.access, {}, nullptr));
    }
    overlapped_.run(arrays, items, overlapped_chunk_items(arrays, items), callback);
  });
  for (const PipelineArray& array : std::span(arrays).first(mapped)) {
    if (array.buffer) failure.attempt([&] { array.buffer->unmap({}, nullptr); });
  }
  failure.rethrow();
}

}  // namespace zcopy::core
