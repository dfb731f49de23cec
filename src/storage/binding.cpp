#include "storage/binding.hpp"

#include "storage/hand_overs.hpp"
#include "storage/mapping.hpp"
#include "storage/ordering.hpp"

namespace zcopy::core {
namespace {

using Role = Root::Role;

void hand_all_to_host(Locked& state, const Queue& queue) {
  if (!state->memory) return;
  const Range all{0, state.allocation().size()};
  const bool has_results = state.storage().is_exposed() && state.allocation().device_writes();
  // With nothing to enqueue, the binding need not wait for the queue either.
  if (has_results || uses_standing_map(state) || !state->memory->traits.may_stay_mapped)
    order_on(state, queue);
  hand_to_host(state, {queue}, has_results ? Ranges(&all, 1) : Ranges());
}

// The device may still have the only results, so it gets the buffer back with no upload.
void undo_bind(Locked& state, Root& root) {
  const Transition undo = state->allowed(Step::kUnbind);
  hand_to_device(state, {*root.queue}, {});
  state->commit(undo);
  state->roots.set_role(root, Role::kUnbound);
}

}  // namespace

bool add_root(Storage& storage, const std::shared_ptr<Root>& root) {
  Locked state = storage.lock();
  if (!state->is_open()) return false;
  const Transition change = state->allowed(root->is_bound() ? Step::kAddBound : Step::kAddUnbound);
  if (change.hand_over == HandOver::kToDevice) {
    hand_all_to_device(state, *root->queue);
    root->queue->barrier();
    // Their later kernels read what this uploads.
    for (const RunUse* run : state->runs) run->queue->follow(*root->queue);
  }
  state->roots.add(root);
  state->commit(change);
  return true;
}

void bind(Storage& storage, Root& root, Role role) {
  // Every run comes here, so the common case takes no lock.
  if (const Role now = root.role(); now != Role::kUnbound && now != Role::kBinding) return;
  Locked state = lock_for_step(storage);
  bind(state, root, role);
}

void bind(Locked& state, Root& root, Role role) {
  // Another thread is binding it, and may yet fail.
  if (root.role() == Role::kBinding) wait_for(state, state->in_flight.remaining());
  if (root.role() != Role::kUnbound) return;

  const std::shared_ptr<Queue> queue = root.queue;
  const Transition change = state->allowed(Step::kBind);
  const bool hands_over = change.hand_over == HandOver::kToHost;
  if (state.storage().is_exposed()) track_kernels(state, root);
  if (hands_over) hand_all_to_host(state, *queue);
  state->commit(change);
  state->roots.set_role(root, Role::kBinding);

  FirstFailure failure;
  failure.attempt([&] { wait_for_all(state, *queue); });
  // Another thread may have unbound or released it meanwhile.
  if (root.role() == Role::kBinding) {
    state->roots.set_role(root, failure ? Role::kBoundUnknowingly : role);
    if (failure && hands_over)
      logging_failure("undoing a binding that has failed", [&] { undo_bind(state, root); });
  }
  failure.rethrow();
}

void unbind(Storage& storage, Root& root) {
  if (root.is_bound()) await_host_bytes(storage, *queue_of(storage, root));
  Locked state = lock_for_step(storage);
  if (!root.is_bound()) return;
  const Transition change = state->allowed(Step::kUnbind);
  hand_all_to_device(state, *root.queue);
  state->commit(change);
  state->roots.set_role(root, Role::kUnbound);
  root.queue->barrier();
}

bool start_on_host(Storage& storage, const Queue& queue) {
  Locked state = storage.lock();
  const Transition change = state->allowed(Step::kStartOnHost);
  if (change.hand_over != HandOver::kToHost) return false;
  if (uses_standing_map(state)) order_on(state, queue);
  hand_to_host(state, {queue}, {});
  state->commit(change);
  return true;
}

}  // namespace zcopy::core
