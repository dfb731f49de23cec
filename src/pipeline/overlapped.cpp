// A pipeline's runs on a device that needs copies. Chunks go round the streams, each of which has
// device memory for one. Pinned arrays need no wait until the end; ordinary memory passes through a
// pinned block, which the host empties and refills when its stream comes round again.
#include <algorithm>

#include "pipeline/pipeline.hpp"

namespace zcopy::core {
namespace {

constexpr size_t kSmallestChunk = size_t{1} << 20;
constexpr size_t kChunksToOverlap = 16;

// A driver pins what it mirrors, and a CPU device copies ordinary memory as fast as pinned.
bool goes_through_blocks(const Pipeline::Array& array, const Device& device) {
  return !device.is_cpu &&
         (!array.buffer || array.buffer->storage().choice().placement == ZCOPY_STAGED);
}

}  // namespace

size_t Pipeline::overlapped_chunk_items(const std::vector<Array>& arrays, size_t items) const {
  const size_t widest = items * std::ranges::max(arrays, {}, &Array::item_bytes).item_bytes;
  return chunk_items(
      arrays, items,
      std::clamp(widest / kChunksToOverlap, kSmallestChunk, PinnedPool::kBlockBytes));
}

void Pipeline::run_overlapped(const std::vector<Array>& arrays, size_t items,
                              const Callback& callback) {
  const size_t chunk = overlapped_chunk_items(arrays, items);
  size_t copied = 0;
  for (const Array& array : arrays) {
    if (goes_through_blocks(array, workspace_->device())) copied += items * array.item_bytes;
  }
  const ParallelCopies copies(workspace_->pinned().copy_threads, copied);
  size_t used = 0;
  FirstFailure failure;
  failure.attempt([&] {
    // The host reads the inputs itself, so an event would not hold it back.
    workspace_->queue()->wait();
    for (size_t first = 0, index = 0; first < items; first += chunk, ++index) {
      Lane& next = lane(index);
      if (index == used && used < lanes_.size()) {
        ++used;
        prepare(next, arrays, chunk);
      }
      drain(next, copies);
      enqueue_chunk(next, arrays, first, std::min(chunk, items - first), callback, copies);
    }
  });
  for (Lane& started : std::span(lanes_).first(used)) {
    if (!failure) failure.attempt([&] { drain(started, copies); });
    failure.attempt([&] { started.queue->wait(); });
    for (Slot& slot : started.slots) {
      slot.pinned.reset();
      slot.arriving = 0;
    }
  }
  failure.rethrow();
}

void Pipeline::prepare(Lane& lane, const std::vector<Array>& arrays, size_t chunk) {
  lane.slots.resize(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    Slot& slot = lane.slots[i];
    const size_t bytes = chunk * arrays[i].item_bytes;
    if (slot.bytes < bytes) {
      slot = {};
      slot.mem = create_buffer(workspace_->context(), CL_MEM_READ_WRITE, bytes);
      slot.bytes = bytes;
    }
    if (!goes_through_blocks(arrays[i], workspace_->device())) continue;
    if (bytes <= PinnedPool::kBlockBytes) {
      slot.pinned = workspace_->pinned().lease();
    } else {
      workspace_->counters().pinning_fallbacks += 1;
    }
  }
}

void Pipeline::enqueue_chunk(Lane& lane, const std::vector<Array>& arrays, size_t first,
                             size_t items, const Callback& callback, const ParallelCopies& copies) {
  const Queue& queue = *lane.queue;
  const auto each_array = [&](bool (*wanted)(zcopy_access), const auto& work) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      const size_t size = arrays[i].item_bytes;
      if (wanted(arrays[i].access))
        work(lane.slots[i], arrays[i].host + first * size, items * size);
    }
  };
  each_array(reads, [&](Slot& slot, std::byte* host, size_t bytes) {
    if (slot.pinned) copies.copy(slot.pinned->host, host, bytes, true);
    const Track::Span span = queue.trace("upload", bytes);
    enqueue_copy(queue, {slot.mem.get()}, {.host = slot.pinned ? slot.pinned->host : host}, bytes,
                 1, slot.pinned ? slot.pinned->last_use.out() : nullptr);
    queue.counters().bytes_uploaded += bytes;
    if (slot.pinned) queue.counters().bytes_copied += bytes;
  });
  {
    std::vector<cl_mem> mems;
    mems.reserve(lane.slots.size());
    for (const Slot& slot : lane.slots) mems.push_back(slot.mem.get());
    const Track::Span span = queue.trace("kernel", 0);
    callback({sizeof(zcopy_chunk), queue.get(), mems.data(), first, items});
  }
  each_array(writes, [&](Slot& slot, std::byte* host, size_t bytes) {
    const Track::Span span = queue.trace("download", bytes);
    enqueue_copy(queue, {.host = slot.pinned ? slot.pinned->host : host}, {slot.mem.get()}, bytes,
                 1, slot.pinned ? slot.pinned->last_use.out() : nullptr);
    queue.counters().bytes_downloaded += bytes;
    if (!slot.pinned) return;
    slot.destination = host;
    slot.arriving = bytes;
    queue.counters().bytes_copied += bytes;
  });
  queue.flush();
}

void Pipeline::drain(Lane& lane, const ParallelCopies& copies) {
  for (Slot& slot : lane.slots) {
    if (!slot.pinned) continue;
    PinnedPool::wait_until_free(*lane.queue, *slot.pinned);
    if (slot.arriving > 0)
      copies.copy(slot.destination, slot.pinned->host, std::exchange(slot.arriving, 0));
  }
}

}  // namespace zcopy::core
