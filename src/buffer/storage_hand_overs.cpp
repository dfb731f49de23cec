// Handing a whole Storage between the host and the device, for bindings and runs.
#include "buffer/storage.hpp"

namespace zcopy::core {

Transition Storage::allowed(Step step) const {
  const Transition change = transition(state_, step);
  if (change.refusal != ZCOPY_OK) fail(change.refusal, change.reason);
  return change;
}

void Storage::commit(const Transition& change) {
  state_ = change.next;
  assert(state_.is_sound() && state_.maps == maps_.size() && state_.runs == loans_.size());
  assert(kept_map_ == nullptr || (state_.side == Ownership::Side::kHost && state_.runs == 0));
}

Storage::Lock Storage::enter() {
  Lock lock(mutex_);
  for (const void* orphan : maps_.orphans())
    ignoring_failure([&] { close_map(orphan, *holders_.front()->home); });
  return lock;
}

void Storage::check(Step step) {
  const Lock lock = enter();
  allowed(step);
}

uint64_t Storage::lead(const Queue& queue) {
  for (const Loan* loan : loans_) in_flight_.add(*loan->queue);
  return in_flight_.lead(queue);
}

// zcopy does not see launches, so it tracks the queues on which the headers allow them.
void Storage::track_kernels(const Holder& holder) {
  for (const Loan* loan : loans_) in_flight_.add(*loan->queue);
  if (!exposed_ || !holder.launches) return;
  in_flight_.remaining();
  writes(device_access()) ? void(in_flight_.add(*holder.home))
                          : in_flight_.add(workspace_->siblings().all_work());
}

void Storage::wait_for_work(Lock& lock, const InFlight::Entries& entries, const Queue* own) {
  const InFlight::Entries work = entries;
  if (work.empty()) return;
  lock.unlock();
  FirstFailure failure;
  failure.attempt([&] { InFlight::wait(work, own); });
  lock.lock();
  in_flight_.forget(work);
  failure.rethrow();
}

void Storage::await_arrival(const Queue& queue) {
  const Event arriving = std::move(in_flight_.arriving);
  if (arriving && copies_eagerly() && !has_completed(arriving.get()))
    ignoring_failure([&] { queue.wait(arriving.get()); });
}

// There are two legal ways for the host to hold memory between runs. Read and write commands on the
// host pointer move only the bytes needed. A map that stays open moves everything both ways, so it
// suits only memory that is in place, where it is free.
bool Storage::keeps_map() const {
  return choice_.placement == ZCOPY_IN_PLACE && memory_->traits.may_stay_mapped &&
         !(memory_->traits.copies_on_request && workspace_->device().has(Quirk::kFreeSelfCopy));
}

void Storage::to_host(Enqueue to, Ranges results) {
  if (!memory_) return;
  if (keeps_map()) {
    kept_map_ = static_cast<std::byte*>(memory_->map(to, {0, size()}, kept_access()));
  } else if (memory_->traits.copies_on_request) {
    for (const Range& range : results) {
      // A command on the host pointer must have the whole buffer to itself.
      if (&range != results.data()) to.queue.barrier();
      const Track::Span span = to.queue.trace("download", range.bytes);
      memory_->download(to, range);
      to.queue.counters().moved(choice_.placement, 0, range.bytes);
    }
  }
  memory_->relinquish(to);
}

void Storage::to_device(Enqueue to, Ranges inputs) {
  if (!memory_) return;
  memory_->acquire({to.queue});
  if (kept_map_ != nullptr) {
    memory_->unmap({to.queue}, kept_map_, {0, size()}, kept_access());
    kept_map_ = nullptr;
  } else if (memory_->traits.copies_on_request && !inputs.empty()) {
    // The upload writes a cl_mem that the kernels of unbound handles read, on their own queues.
    const auto for_each_reader = [&](auto order) {
      for (const auto& holder : holders_) {
        if (!holder->bound) order(*holder->home);
      }
    };
    for_each_reader([&](const Queue& reader) { to.queue.follow(reader); });
    for (const Range& range : inputs) {
      &range != inputs.data() ? to.queue.barrier() : await_arrival(to.queue);
      const Track::Span span = to.queue.trace("upload", range.bytes);
      memory_->upload(to, range);
      to.queue.counters().moved(choice_.placement, range.bytes, 0);
    }
    for_each_reader([&](const Queue& reader) { reader.follow(to.queue); });
  }
}

void Storage::drop_kept_map(const Queue& queue) {
  if (kept_map_ == nullptr) return;
  lead(queue);
  memory_->unmap({queue}, std::exchange(kept_map_, nullptr), {0, size()}, kept_access());
}

void Storage::upload_all(const Queue& queue) {
  const Range all{0, size()};
  lead(queue);
  to_device({queue}, {&all, 1});
}

void Storage::bind(Holder& holder, bool by_handle) {
  if (holder.settled) return;
  Lock lock = enter();
  bind(lock, holder, by_handle);
}

void Storage::bind(Lock& lock, Holder& holder, bool by_handle) {
  const std::shared_ptr<Queue> home = holder.home;
  // Another thread is binding it, and may yet fail.
  if (holder.bound && !holder.settled) wait_for_work(lock, in_flight_.remaining(), nullptr);
  if (holder.bound || holder.gone) return;
  const Transition change = allowed(Step::kBind);
  if (exposed_ && holder.launches) track_kernels(holder);
  if (change.hand_over == HandOver::kToHost && memory_) {
    const Range all{0, size()};
    const bool downloads = exposed_ && writes(device_access());
    if (downloads || keeps_map() || !memory_->traits.may_stay_mapped) lead(*home);
    to_host({*home}, {&all, downloads ? 1U : 0U});
  }
  commit(change);
  holder.bound = true;
  try {
    wait_for_work(lock, *home);
  } catch (...) {
    // The device may still have the only results, so it gets the buffer back with no upload.
    if (change.hand_over == HandOver::kToHost && !holder.gone) {
      ignoring_failure([&] {
        const Transition undo = allowed(Step::kUnbind);
        to_device({*home}, {});
        commit(undo);
        holder.bound = false;
      });
    }
    holder.settled = holder.bound.load();
    throw;
  }
  // Whoever wrapped the buffer may not know that a pointer has bound it, so its release still
  // waits.
  holder.launches = !by_handle || !holder.bound;
  holder.settled = holder.bound.load();
}

void Storage::rest(const Queue& queue, bool wait) {
  Lock lock(mutex_);
  const Transition change = allowed(Step::kRest);
  if (change.hand_over != HandOver::kToHost) return;
  if (memory_ && keeps_map()) lead(queue);
  to_host({queue}, {});
  commit(change);
  if (wait) wait_for_work(lock, queue);
}

void Storage::unbind(Holder& holder) {
  if (holder.bound) await_host_bytes(*home_of(holder));
  const Lock lock = enter();
  if (!holder.bound) return;
  const Transition change = allowed(Step::kUnbind);
  upload_all(*holder.home);
  commit(change);
  holder.settled = holder.bound = false;
  holder.launches = true;
  holder.home->barrier();
}

bool Storage::order_before(const Queue& queue, bool writing) {
  Lock lock(mutex_);
  if ((!writing && !writes(device_access()) && origin_ == Origin::kPointer) ||
      in_flight_.remaining().empty())
    return false;
  queue.context() == workspace_->context() ? in_flight_.order_before(queue)
                                           : wait_for_work(lock, queue);
  return true;
}

Step Storage::begin_step(const Loan& loan) const {
  if (!loan.outputs.empty()) return Step::kBeginWriting;
  // The host cannot have changed bytes that are lent, so a run may join another that has them all.
  const auto is_uploaded = [&](Range mine) {
    return std::ranges::any_of(loans_[0]->inputs,
                               [&](Range theirs) { return theirs.contains(mine); });
  };
  return loans_.empty() || std::ranges::all_of(loan.inputs, is_uploaded) ? Step::kBeginReading
                                                                         : Step::kBeginReadingMore;
}

bool Storage::is_idle() {
  const Lock lock(mutex_);
  return state_.runs == 0 && in_flight_.remaining().empty();
}

void Storage::check_begin(const Loan& loan) {
  const Lock lock = enter();
  // A buffer that has been made ordinary is bound again first, which needs as much rest.
  state_.bound == 0 ? allowed(Step::kBind) : allowed(begin_step(loan));
}

void Storage::begin(const Loan& loan, bool host_is_final) {
  const Queue& queue = *loan.queue;
  if (copies_eagerly() && !loan.inputs.empty()) {
    await_host_bytes(queue);
    if (!host_is_final) queue.wait();
  }
  Lock lock(mutex_);
  // The wrap that a pointer stood for may have gone, and left others of the same bytes.
  while (state_.bound == 0 && !holders_.empty())
    bind(lock, *std::shared_ptr(holders_.front()), false);
  const Transition change = allowed(begin_step(loan));
  // Staging on the host reads the bytes now, so they must not be on their way from an earlier run.
  host_is_final &= choice_.placement == ZCOPY_STAGED && in_flight_.remaining().empty();
  maps_have_overlapped_ |=
      workspace_->device().has(Quirk::kMiscountedMaps) && !in_flight_.remaining().empty();
  loans_.reserve(loans_.size() + 1);
  lead(queue);
  const bool spoils = workspace_->device().is_checked() && loans_.empty();
  if (spoils) spoil_outputs(loan);
  if (change.hand_over == HandOver::kToDevice || (spoils && !loan.outputs.empty())) {
    to_device({queue, nullptr, host_is_final}, loan.inputs);
  } else if (loans_.empty()) {
    // A cl_mem made for this very run got the host's bytes as it was created.
    for (const Range& range : loan.inputs)
      queue.counters().moved(choice_.placement, range.bytes, 0);
  }
  loans_.push_back(&loan);
  commit(change);
  lend_images(loan);
}

// In place, a kernel that reads an output before writing it finds the old bytes, and on most GPUs
// it does not. Under `zcopy check` it finds none on any device.
void Storage::spoil_outputs(const Loan& loan) {
  if (!memory_ || !memory_->traits.copies_on_request || choice_.placement == ZCOPY_IN_PLACE) return;
  // The host may have written to outputs and to unused bytes, which no kernel will read.
  if (loan.inputs.empty() || loan.inputs.front().bytes < size()) {
    workspace_->device().tell_checker(mem_, ZCOPY_CHECK_WRITE_OUTSIDE_MAP);
  }
  if (loan.outputs.empty()) return;
  // The bytes that no kernel overwrites come back, and must not reach a file or another process.
  if (host_may_be_shared()) {
    if (choice_.placement != ZCOPY_STAGED) return;
    // Staged memory may still have the fill from the name's last array, so it gets the host's
    // bytes.
    for (const Range& range : loan.outputs) {
      memory_->upload({*loan.queue}, range);
      loan.queue->barrier();
    }
    return;
  }
  constexpr cl_uchar kSpoilt = 0xff;
  for (const Range& range : memory_->traits.takes_commands ? Ranges(loan.outputs) : Ranges()) {
    core::check(clEnqueueFillBuffer(loan.queue->get(), mem_, &kSpoilt, 1, range.offset, range.bytes,
                                    0, nullptr, nullptr),
                "clEnqueueFillBuffer");
    loan.queue->barrier();
  }
}

bool Storage::host_may_be_shared() {
  if (!host_may_be_shared_) {
    const auto is_anonymous = [](Pages pages) {
      return pages.backing == Pages::Backing::kAnonymous;
    };
    const bool is_external = request_.is(kDescriptor | kHardwareBuffer | kOpaque);
    host_may_be_shared_ =
        is_external || !std::ranges::all_of(pages_in(request_.addresses()), is_anonymous);
  }
  return *host_may_be_shared_;
}

void Storage::end(const Loan& loan, Enqueue to, uint64_t& work) {
  const Lock lock(mutex_);
  // A release in the middle of the run has written the outputs back already.
  if (std::erase(loans_, &loan) == 0) return;
  FirstFailure failure;
  failure.attempt([&] { take_back_images(loan); });
  const Transition change = allowed(Step::kEnd);
  commit(change);
  work = in_flight_.add(to.queue);
  if (change.hand_over != HandOver::kToHost) return failure.rethrow();
  if (in_flight_.entries().size() > 1) failure.attempt([&] { work = in_flight_.lead(to.queue); });
  to_host(to, loan.outputs);
  failure.rethrow();
}

void Storage::ended(uint64_t work, const Event& event) {
  const Lock lock(mutex_);
  in_flight_.close(work, event);
  if (event && writes(device_access())) in_flight_.arriving = event;
}

}  // namespace zcopy::core
