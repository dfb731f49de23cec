#include "storage/hand_overs.hpp"

#include "storage/ordering.hpp"

namespace zcopy::core {
namespace {

zcopy_access standing_access(const Allocation& allocation) {
  return allocation.request.host_is_read_only ? ZCOPY_READ : ZCOPY_READ_WRITE;
}

// A command on a buffer's host pointer must have the whole buffer to itself.
void separate_commands(const Queue& queue, Ranges all, const Range& next) {
  if (&next != all.data()) queue.barrier();
}

void download_ranges(Locked& state, Enqueue to, Ranges results) {
  for (const Range& range : results) {
    separate_commands(to.queue, results, range);
    const Track::Span span = to.queue.trace("download", range.bytes);
    state->memory->download(to, range);
    to.queue.counters().downloaded(state.allocation().placement(), range.bytes);
  }
}

void upload_ranges(Locked& state, Enqueue to, Ranges inputs) {
  // The upload writes a cl_mem that the kernels of unbound roots read, on their own queues.
  for (const auto& [number, reader] : state->roots.unbound()) to.queue.follow(*reader->queue);
  await_host_bytes(state, to.queue);
  for (const Range& range : inputs) {
    separate_commands(to.queue, inputs, range);
    const Track::Span span = to.queue.trace("upload", range.bytes);
    state->memory->upload(to, range);
    to.queue.counters().uploaded(state.allocation().placement(), range.bytes);
  }
  for (const auto& [number, reader] : state->roots.unbound()) reader->queue->follow(to.queue);
}

}  // namespace

bool uses_standing_map(const Locked& state) {
  const Allocation& allocation = state.allocation();
  if (!state->memory || allocation.placement() != ZCOPY_IN_PLACE) return false;
  const Memory::Traits& traits = state->memory->traits;
  const bool commands_are_free =
      traits.copies_on_request && allocation.device().has(Quirk::kFreeSelfCopy);
  return traits.may_stay_mapped && !commands_are_free;
}

void follow_other_devices(const Allocation& allocation, const Queue& queue, bool writing) {
  if (const auto* descriptor = allocation.request.as<DescriptorMemory>())
    allocation.workspace->fences().follow_dma_buf(queue, descriptor->fd(), writing);
}

void hand_to_host(Locked& state, Enqueue to, Ranges results) {
  if (!state->memory) return;
  const Allocation& allocation = state.allocation();
  if (uses_standing_map(state)) {
    void* mapped = state->memory->map(to, {0, allocation.size()}, standing_access(allocation));
    state->standing_map = static_cast<std::byte*>(mapped);
  } else if (state->memory->traits.copies_on_request) {
    download_ranges(state, to, results);
  }
  state->memory->relinquish(to);
}

void hand_to_device(Locked& state, Enqueue to, Ranges inputs) {
  if (!state->memory) return;
  const Allocation& allocation = state.allocation();
  follow_other_devices(allocation, to.queue, allocation.device_writes());
  state->memory->acquire({to.queue});
  if (state->standing_map != nullptr) {
    state->memory->unmap({to.queue}, state->standing_map, {0, allocation.size()},
                         standing_access(allocation));
    state->standing_map = nullptr;
  } else if (state->memory->traits.copies_on_request && !inputs.empty()) {
    upload_ranges(state, to, inputs);
  }
}

void hand_all_to_device(Locked& state, const Queue& queue) {
  const Range all{0, state.allocation().size()};
  order_on(state, queue);
  hand_to_device(state, {queue}, {&all, 1});
}

void close_standing_map(Locked& state, const Queue& queue) {
  if (state->standing_map == nullptr) return;
  order_on(state, queue);
  std::byte* mapped = std::exchange(state->standing_map, nullptr);
  state->memory->unmap({queue}, mapped, {0, state.allocation().size()},
                       standing_access(state.allocation()));
}

void write_back(Locked& state, const Queue& queue, Ranges results) {
  const Allocation& allocation = state.allocation();
  if (!allocation.device_writes() || allocation.request.host == nullptr) return;
  Memory& memory = *state->memory;
  for (const Range& range : results) {
    order_on(state, queue);
    queue.barrier();
    if (memory.traits.copies_on_request) {
      memory.download({queue}, range);
    } else {
      void* mapped = memory.map({queue}, range, ZCOPY_READ);
      queue.barrier();
      memory.unmap({queue}, mapped, range, ZCOPY_READ);
    }
    queue.counters().downloaded(allocation.placement(), range.bytes);
  }
}

}  // namespace zcopy::core
