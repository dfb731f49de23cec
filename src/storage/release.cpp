#include "storage/release.hpp"

#include "opencl/later.hpp"
#include "ownership/release_plan.hpp"
#include "storage/hand_overs.hpp"
#include "storage/kernel_handles.hpp"
#include "storage/mapping.hpp"
#include "storage/ordering.hpp"
#include "storage/staged_images.hpp"

namespace zcopy::core {
namespace {

// Where handles may be retained, a closed storage's sub-buffers wait here for as long as they must.
// Nothing reports when a handle goes, so each later release looks again.
void release_when_alone(SubBuffers sub_buffers) {
  struct Waiting {
    Mutex<Rank::kTable> mutex;
    std::list<SubBuffers> sets;
  };
  auto& waiting = immortal<Waiting>();
  std::list<SubBuffers> sets;
  sets.push_back(std::move(sub_buffers));
  std::unique_lock lock(waiting.mutex);
  sets.splice(sets.end(), waiting.sets);
  lock.unlock();
  sets.remove_if([](const SubBuffers& set) { return !set.must_await_other_holders(); });
  lock.lock();
  waiting.sets.splice(waiting.sets.end(), sets);
}

// What a closed storage leaves behind. It all goes with the last reference, inner objects first.
struct Leftovers {
  std::shared_ptr<Remains> remains;
  MemoryPtr memory;
  std::optional<SubBuffers> sub_buffers;
  decltype(Coherence::images) images;
  bool handles_are_retained = false;

  ~Leftovers() {
    releasing_here([&] {
      for (const auto& [key, image] : images) image->mem = {};
      if (handles_are_retained && sub_buffers) release_when_alone(std::move(*sub_buffers));
      sub_buffers.reset();
      memory.reset();
    });
  }
};

// Under the quirk pins-by-address, the commands of staged copies of the same memory fail if this
// storage goes first. It locks those storages, so call it before locking this one.
std::vector<Work> work_on_pinned_bytes(const Storage& storage) {
  const Allocation& allocation = storage.allocation();
  if (!storage.has_neighbours() || allocation.placement() == ZCOPY_STAGED ||
      !allocation.device().has(Quirk::kPinsByAddress)) {
    return {};
  }
  std::vector<Work> work;
  for (const Claimant& other : claimants_of(allocation.addresses())) {
    if (!other.storage || other.storage.get() == &storage) continue;
    const Locked theirs = other.storage->lock();
    for (const RunUse* run : theirs->runs) work.push_back({run->queue, {}});
    for (const Work& next : theirs->in_flight.remaining()) work.push_back(next);
  }
  return work;
}

// Ends the open maps and runs, and enqueues what gives the memory back to whoever it came from.
void give_memory_back(Locked& state, const Queue& queue, bool needs_results,
                      FirstFailure& failure) {
  const Range all{0, state.allocation().size()};
  Ranges results;
  if (needs_results && !state->runs.empty()) {
    results = state->runs.any().outputs;
  } else if (needs_results && state.storage().is_exposed() && !state->maps.give_host(all, false)) {
    results = {&all, 1};
  }

  close_all_maps(state, queue, failure);
  if (!state->memory) return;
  for (const RunUse* run : state->runs) failure.attempt([&] { end_staged_images(state, *run); });
  failure.attempt([&] { close_standing_map(state, queue); });
  failure.attempt([&] { write_back(state, queue, results); });

  const bool is_acquired = state->ownership.side != Ownership::Side::kHost || !state->runs.empty();
  if (!is_acquired) return;
  if (!state->memory->traits.may_stay_mapped) failure.attempt([&] { order_on(state, queue); });
  failure.attempt([&] { state->memory->relinquish({queue}); });
}

ReleaseFacts facts_for(const Locked& state, bool has_other_work) {
  const Allocation& allocation = state.allocation();
  const Device& device = allocation.device();
  const bool may_never_be_destroyed =
      device.has(Quirk::kMiscountedMaps) && state->maps_may_have_overlapped;
  const bool may_be_pinned_for_others = device.has(Quirk::kPinsByAddress) && has_other_work;
  return {.has_remains = state->remains->keep || !state->remains->callbacks.empty(),
          .lacks_cl_mem = allocation.lacks_cl_mem(),
          .driver_reports_destruction = allocation.mem != nullptr && !may_never_be_destroyed,
          .objects_must_outlive_work =
              may_be_pinned_for_others || state->sub_buffers.must_outlive_work(),
          .driver_blocks_in_release = device.has(Quirk::kBlockingRelease)};
}

// Asks the driver to report the destruction if the plan needs that, and plans again if it refuses.
ReleasePlan::Way confirm_plan(const Locked& state, ReleaseFacts facts) {
  const ReleasePlan plan = plan_release(facts);
  // Only the memory stays. Its claims go, so that the same bytes can be given another buffer.
  if (state.allocation().workspace->retains_handles() && facts.driver_reports_destruction &&
      !plan.awaits_destruction && state->remains->keep) {
    keep_until_destroyed(state.allocation().mem, state->remains->keep);
  }
  if (!plan.awaits_destruction || keep_until_destroyed(state.allocation().mem, state->remains))
    return plan.way;
  facts.driver_reports_destruction = false;
  return plan_release(facts).way;
}

void take_leftovers(Locked& state, Leftovers& left) {
  left.remains = std::move(state->remains);
  left.memory = std::move(state->memory);
  left.sub_buffers.emplace(std::move(state->sub_buffers));
  left.images = std::exchange(state->images, {});
  left.handles_are_retained = state.allocation().workspace->retains_handles();
}

// False if the driver refuses, and the caller must then wait after all.
bool defer(Locked& state, const Queue& queue, const std::shared_ptr<void>& kept) {
  bool is_deferred = false;
  logging_failure("leaving a release for later", [&] {
    queue.flush();
    keep_until_work_ends(state, kept);
    is_deferred = true;
  });
  return is_deferred;
}

// `other_work` must end before the memory goes. This lets go of the lock for good.
void close_storage(Locked& state, const Root& last, const Transition& change, Release::Need need,
                   bool has_callback, std::vector<Work> other_work) {
  using Way = ReleasePlan::Way;
  const Allocation& allocation = state.allocation();
  const std::shared_ptr<Queue> queue = last.queue;
  const bool is_callers = allocation.origin != Origin::kAllocated;
  auto left = std::make_shared<Leftovers>();

  FirstFailure failure;
  const bool wants_bytes = is_callers || need == Release::Need::kBytes;
  give_memory_back(state, *queue, wants_bytes && change.hand_over == HandOver::kWriteBack, failure);
  failure.attempt([&] {
    for (const Work& work : state->before_release.remaining()) other_work.push_back(work);
    state->in_flight.add(other_work);
  });

  ReleaseFacts facts = facts_for(state, !other_work.empty());
  facts.has_callback = has_callback;
  facts.caller_needs_memory = is_callers || need != Release::Need::kNothing;
  const Way way = confirm_plan(state, facts);
  // In the other ways the driver keeps the cl_mem for the kernels that use it.
  if (way == Way::kBlock || way == Way::kAllLater)
    failure.attempt([&] { track_kernels(state, last); });
  if (way == Way::kBlock) state->remains->addresses.mark_as_ending();
  if (allocation.is_read_only_buffer()) --allocation.workspace->context_queues().watchers;

  state->roots.remove_all();
  state->maps = {};
  state->runs.clear();
  state->before_release = {};
  state->last_copy_into_map = {};
  state->ownership = change.next;
  take_leftovers(state, *left);

  bool must_wait = way == Way::kBlock;
  if (way == Way::kRemainsLater) must_wait = !defer(state, *queue, left->remains);
  if (way == Way::kAllLater) must_wait = !defer(state, *queue, left);
  if (must_wait) failure.attempt([&] { wait_for_all(state, *queue); });
  state->in_flight = {};
  // The callbacks may run here, and may call zcopy.
  state.unlock();
  left.reset();
  failure.rethrow();
}

// Other roots keep the memory, so only this one's maps and kernels need an end.
void drop_one_of_several(Locked& state, Root& root, Step step, bool may_block) {
  const std::shared_ptr<Queue> queue = root.queue;
  const bool may_have_kernels = root.may_launch_outside_runs() && state.storage().is_exposed();
  FirstFailure failure;
  failure.attempt([&] { abandon_maps_of(state, root, failure); });
  state->commit(state->allowed(step));
  state->roots.set_role(root, Root::Role::kGone);
  if (may_have_kernels) {
    failure.attempt([&] {
      // Such memory is read-only, so the kernels may be on any queue.
      state->before_release.drop_ended();
      state->before_release.add(state.allocation().workspace->context_queues().all_work());
      state->before_release.close_all();
      if (!may_block) return;
      state->in_flight.add(*queue);
      wait_for_all(state, *queue);
    });
  }
  failure.rethrow();
}

}  // namespace

void drop_root(Storage& storage, Root& root, Release release) {
  std::vector<Work> other_work;
  logging_failure("looking for copies of a buffer's memory",
                  [&] { other_work = work_on_pinned_bytes(storage); });
  Locked state = storage.lock();
  if (root.is_gone()) return;
  const bool has_callback = release.callback != nullptr;
  if (has_callback) {
    // The action is set last, as it must not run if there is no memory to keep it.
    state->remains->callbacks.push_back(std::make_shared<Finally>());
    state->remains->callbacks.back()->action = std::move(release.callback);
  }
  const Step step = root.is_bound() ? Step::kDropBound : Step::kDropUnbound;
  const Transition change = state->allowed(step);
  if (change.next.side == Ownership::Side::kNobody) {
    close_storage(state, root, change, release.need, has_callback, std::move(other_work));
  } else {
    drop_one_of_several(state, root, step, !has_callback);
  }
}

bool evict(Storage& storage) {
  std::vector<Work> other_work = work_on_pinned_bytes(storage);
  Locked state = storage.lock();
  if (!state->is_open()) return true;
  const Transition change = transition(state->ownership, Step::kEvict);
  if (change.refusal != ZCOPY_OK) return false;
  const std::shared_ptr<Root> root = state->roots.first();
  close_storage(state, *root, change, Release::Need::kNothing, false, std::move(other_work));
  return true;
}

ReleaseCallbacks release_callbacks_of(Storage& storage) {
  const Locked state = storage.lock();
  return state->is_open() ? state->remains->callbacks : ReleaseCallbacks();
}

void add_release_callbacks(Storage& storage, const ReleaseCallbacks& callbacks) {
  const Locked state = storage.lock();
  ReleaseCallbacks& all = state->remains->callbacks;
  all.insert(all.end(), callbacks.begin(), callbacks.end());
}

}  // namespace zcopy::core
