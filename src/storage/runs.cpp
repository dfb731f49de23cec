#include "storage/runs.hpp"

#include "storage/binding.hpp"
#include "storage/hand_overs.hpp"
#include "storage/mapping.hpp"
#include "storage/ordering.hpp"
#include "storage/spoiling.hpp"
#include "storage/staged_images.hpp"

namespace zcopy::core {
namespace {

// The ranges are in order, and one may start where another ends.
bool has_all(const std::vector<Range>& ranges, Range wanted) {
  size_t next = wanted.offset;
  for (const Range& range : ranges) {
    if (range.contains({next, 1})) next = range.end();
  }
  return next >= wanted.end();
}

Step step_to_begin(const Locked& state, const RunUse& run) {
  if (!run.outputs.empty()) return Step::kBeginWriting;
  if (state->runs.empty()) return Step::kBeginReading;
  if (state->runs.any().has_rival_output) return Step::kBeginReadingMore;
  // The host cannot have changed bytes that are in a run, so another may read them with no upload.
  const std::vector<Range>& uploaded = state->runs.any().inputs;
  for (const Range& wanted : run.inputs) {
    if (!has_all(uploaded, wanted)) return Step::kBeginReadingMore;
  }
  return Step::kBeginReading;
}

}  // namespace

void check_begin(Storage& storage, const RunUse& run) {
  const Locked state = lock_for_step(storage);
  // A buffer that has been unbound is bound again first.
  const Ownership bound =
      state->ownership.bound > 0 ? state->ownership : state->allowed(Step::kBind).next;
  const Transition change = transition(bound, step_to_begin(state, run));
  if (change.refusal != ZCOPY_OK) fail(change.refusal, change.reason);
}

bool begins_on_host(const Allocation& allocation, const RunUse& run) {
  // OpenCL may take the source of an upload at any time.
  const zcopy_placement placement = allocation.placement();
  if (!run.inputs.empty() && (placement == ZCOPY_MIRRORED || placement == ZCOPY_STAGED))
    return true;
  // The sync call for a dma-buf's mapping is made at once.
  const auto* descriptor = allocation.request.as<DescriptorMemory>();
  if (descriptor == nullptr || !descriptor->mapped->is_dma_buf) return false;
  const zcopy_route route = allocation.choice.route;
  return route == ZCOPY_ROUTE_USE_HOST_PTR || route == ZCOPY_ROUTE_STAGED;
}

void begin_run(Storage& storage, RunUse& run, bool host_is_final) {
  const Allocation& allocation = storage.allocation();
  const Queue& queue = *run.queue;
  if (allocation.uploads_eagerly() && !run.inputs.empty()) {
    await_host_bytes(storage, queue);
    if (!host_is_final) queue.wait();
  }

  Locked state = storage.lock();
  // The wrap that a pointer stood for may have gone, and left others of the same bytes.
  while (state->is_open() && state->ownership.bound == 0)
    bind(state, *state->roots.first(), Root::Role::kBoundUnknowingly);
  const Transition change = state->allowed(step_to_begin(state, run));
  const bool is_first = state->runs.empty();

  // Staging through pinned memory reads the bytes now, so none may be on their way from a run.
  const bool may_read_now = host_is_final && allocation.placement() == ZCOPY_STAGED &&
                            state->in_flight.remaining().empty();
  if (allocation.device().has(Quirk::kMiscountedMaps) && !state->in_flight.remaining().empty())
    state->maps_may_have_overlapped = true;
  state->runs.reserve_one();
  // Other open runs only read, so this one must follow their upload but not their kernels.
  state->in_flight.continue_on(queue);

  if (is_first && allocation.device().is_checked())
    spoil_outputs(state, run, storage.has_neighbours());
  if (change.hand_over == HandOver::kToDevice) {
    hand_to_device(state, {queue, nullptr, may_read_now}, run.inputs);
  } else if (is_first) {
    // A cl_mem made for this very run got the host's bytes as it was created.
    for (const Range& range : run.inputs)
      queue.counters().uploaded(allocation.placement(), range.bytes);
  }
  state->runs.add(run);
  state->commit(change);
  begin_staged_images(state, run);
}

void end_run(Storage& storage, const RunUse& run, Enqueue to, uint64_t& work) {
  Locked state = storage.lock();
  // A release in the middle of the run has written the outputs back already.
  if (!state->runs.remove(run)) return;
  FirstFailure failure;
  failure.attempt([&] { end_staged_images(state, run); });
  const Transition change = state->allowed(Step::kEnd);
  state->commit(change);
  work = state->in_flight.add(to.queue);
  if (change.hand_over == HandOver::kToHost) {
    // Runs that read beside this one may still be in flight on other queues.
    if (state->in_flight.entries().size() > 1)
      failure.attempt([&] { work = state->in_flight.continue_on(to.queue); });
    hand_to_host(state, to, run.outputs);
  }
  failure.rethrow();
}

void note_end(Storage& storage, uint64_t work, const Event& event) {
  const Locked state = storage.lock();
  state->in_flight.close(work, event);
  if (event && storage.allocation().device_writes()) state->in_flight.last_host_write = event;
}

bool is_idle(Storage& storage) {
  const Locked state = storage.lock();
  return state->runs.empty() && state->in_flight.remaining().empty();
}

}  // namespace zcopy::core
