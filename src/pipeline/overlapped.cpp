#include "pipeline/overlapped.hpp"

#include <algorithm>

#include "routes/policy.hpp"

namespace zcopy::core {

size_t OverlappedRuns::chunk_bytes_for(size_t array_bytes) {
  constexpr size_t kSmallestChunk = size_t{1} << 20;
  constexpr size_t kChunksToOverlap = 16;
  return std::clamp(array_bytes / kChunksToOverlap, kSmallestChunk, PinnedPool::kBlockBytes);
}

const std::shared_ptr<Queue>& OverlappedRuns::queue(size_t stream) {
  std::shared_ptr<Queue>& queue = streams_[stream].queue;
  if (!queue) queue = workspace_.make_queue();
  return queue;
}

// A driver pins what it mirrors.
bool OverlappedRuns::goes_through_block(const PipelineArray& array) const {
  const bool is_ordinary = !array.buffer || array.buffer->allocation().placement() == ZCOPY_STAGED;
  return is_ordinary && policy::stages_through_pinned(workspace_.device());
}

void OverlappedRuns::run(const PipelineArrays& arrays, size_t items, size_t chunk_items,
                         const ChunkCallback& callback) {
  size_t copied = 0;
  for (const PipelineArray& array : arrays) {
    if (goes_through_block(array)) copied += items * array.item_bytes;
  }
  const ParallelCopies copies(workspace_.pinned().copy_threads, copied);
  size_t streams_used = 0;
  FirstFailure failure;
  failure.attempt([&] {
    // The host reads the inputs itself, so an event would not hold it back.
    workspace_.queue()->wait();
    for (size_t first = 0; first < items; first += chunk_items) {
      const size_t index = first / chunk_items % streams_.size();
      Stream& stream = streams_[index];
      if (index == streams_used) {
        queue(index);
        ++streams_used;
        prepare(stream, arrays, chunk_items);
      }
      empty_blocks(stream, copies);
      enqueue_chunk(stream, arrays, first, std::min(chunk_items, items - first), callback, copies);
    }
  });
  for (Stream& stream : std::span(streams_).first(streams_used)) {
    if (!failure) failure.attempt([&] { empty_blocks(stream, copies); });
    failure.attempt([&] { stream.queue->wait(); });
    for (Slot& slot : stream.slots) {
      slot.pinned.reset();
      slot.destination = {};
    }
  }
  failure.rethrow();
}

void OverlappedRuns::prepare(Stream& stream, const PipelineArrays& arrays, size_t chunk_items) {
  stream.slots.resize(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    Slot& slot = stream.slots[i];
    const size_t bytes = chunk_items * arrays[i].item_bytes;
    if (slot.bytes < bytes) {
      slot = {};
      slot.mem = workspace_.spare_memory().freeing_if_needed(
          [&] { return create_buffer(workspace_.context(), CL_MEM_READ_WRITE, bytes); });
      slot.bytes = bytes;
    }
    if (!goes_through_block(arrays[i])) continue;
    if (bytes <= PinnedPool::kBlockBytes) {
      slot.pinned = workspace_.pinned().lease();
    } else {
      workspace_.counters().pinning_fallbacks += 1;
    }
  }
}

void OverlappedRuns::upload(const Queue& queue, Slot& slot, std::span<std::byte> host,
                            const ParallelCopies& copies) {
  const Track::Span span = queue.trace("upload", host.size());
  if (slot.pinned) {
    slot.pinned->upload(queue, {slot.mem.get()}, host.data(), host.size(), copies);
    queue.counters().bytes_copied += host.size();
  } else {
    enqueue_copy(queue, {slot.mem.get()}, {.host = host.data()}, host.size());
  }
  queue.counters().bytes_uploaded += host.size();
}

void OverlappedRuns::download(const Queue& queue, Slot& slot, std::span<std::byte> host) {
  const Track::Span span = queue.trace("download", host.size());
  if (slot.pinned) {
    slot.pinned->download(queue, {slot.mem.get()}, host.size());
    slot.destination = host;
    queue.counters().bytes_copied += host.size();
  } else {
    enqueue_copy(queue, {.host = host.data()}, {slot.mem.get()}, host.size());
  }
  queue.counters().bytes_downloaded += host.size();
}

void OverlappedRuns::enqueue_chunk(Stream& stream, const PipelineArrays& arrays, size_t first,
                                   size_t items, const ChunkCallback& callback,
                                   const ParallelCopies& copies) {
  const Queue& queue = *stream.queue;
  const auto chunk_of = [&](const PipelineArray& array) {
    return std::span(array.host + first * array.item_bytes, items * array.item_bytes);
  };
  std::vector<cl_mem> mems(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    mems[i] = stream.slots[i].mem.get();
    if (reads(arrays[i].access)) upload(queue, stream.slots[i], chunk_of(arrays[i]), copies);
  }
  {
    const Track::Span span = queue.trace("kernel", 0);
    callback({sizeof(zcopy_chunk), queue.get(), mems.data(), first, items});
  }
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (writes(arrays[i].access)) download(queue, stream.slots[i], chunk_of(arrays[i]));
  }
  queue.flush();
}

void OverlappedRuns::empty_blocks(Stream& stream, const ParallelCopies& copies) {
  for (Slot& slot : stream.slots) {
    if (!slot.pinned) continue;
    slot.pinned->wait(*stream.queue);
    const std::span<std::byte> to = std::exchange(slot.destination, {});
    if (!to.empty()) slot.pinned->copy_out(*stream.queue, to.data(), to.size(), copies);
  }
}

}  // namespace zcopy::core
