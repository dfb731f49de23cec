#include "storage/ordering.hpp"

#include "opencl/later.hpp"

namespace zcopy::core {
namespace {

void track_open_runs(Locked& state) {
  for (const RunUse* run : state->runs) state->in_flight.add(*run->queue);
}

void wait_unlocked(Locked& state, const InFlight::Entries& entries, const Queue* own) {
  if (entries.empty()) return;
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): other threads change the list.
  const InFlight::Entries work = entries;
  state.unlock();
  FirstFailure failure;
  failure.attempt([&] { InFlight::wait(work, own); });
  state.relock();
  state->in_flight.forget(work);
  failure.rethrow();
}

// Its failure is reported to whoever started it.
void wait_for_host_write(const Event& write, const Queue& queue) {
  if (!write || has_completed(write.get())) return;
  logging_failure("waiting for an earlier download", [&] { queue.wait(write.get()); });
}

}  // namespace

uint64_t order_on(Locked& state, const Queue& queue) {
  track_open_runs(state);
  return state->in_flight.continue_on(queue);
}

void track_kernels(Locked& state, const Root& root) {
  track_open_runs(state);
  if (!state.storage().is_exposed() || !root.may_launch_outside_runs()) return;
  state->in_flight.drop_ended();
  if (state.allocation().device_writes()) {
    state->in_flight.add(*root.queue);
  } else {
    state->in_flight.add(state.allocation().workspace->context_queues().all_work());
  }
}

void wait_for(Locked& state, const InFlight::Entries& work) { wait_unlocked(state, work, nullptr); }

void wait_for_all(Locked& state, const Queue& own) {
  wait_unlocked(state, state->in_flight.remaining(), &own);
}

void keep_until_work_ends(Locked& state, const std::shared_ptr<void>& kept) {
  const bool by_polling = state.allocation().device().has(Quirk::kCallbackDeadlock);
  state->in_flight.close_all();
  for (const Work& work : state->in_flight.remaining())
    keep_until_complete(work.end, kept, by_polling);
}

void await_work(Storage& storage, const Root& root, const std::shared_ptr<void>& kept) {
  Locked state = storage.lock();
  if (root.is_gone()) return;
  track_kernels(state, root);
  if (kept) return keep_until_work_ends(state, kept);
  wait_for_all(state, *root.queue);
}

bool order_before(Storage& storage, const Queue& queue) {
  Locked state = storage.lock();
  if (state->in_flight.remaining().empty()) return false;
  if (queue.context() == storage.allocation().workspace->context()) {
    state->in_flight.order_before(queue);
  } else {
    wait_for_all(state, queue);
  }
  return true;
}

void await_host_bytes(Storage& storage, const Queue& queue) {
  if (!storage.allocation().uploads_eagerly()) return;
  const Event write = storage.lock()->in_flight.last_host_write;
  wait_for_host_write(write, queue);
}

void await_host_bytes(Locked& state, const Queue& queue) {
  const Event write = std::move(state->in_flight.last_host_write);
  if (state.allocation().uploads_eagerly()) wait_for_host_write(write, queue);
}

std::shared_ptr<Queue> queue_of(Storage& storage, const Root& root) {
  const Locked state = storage.lock();
  return root.queue;
}

void set_queue_of(Storage& storage, Root& root, const std::shared_ptr<Queue>& queue) {
  const Locked state = storage.lock();
  if (root.queue != queue) queue->follow(*root.queue);
  root.queue = queue;
}

}  // namespace zcopy::core
