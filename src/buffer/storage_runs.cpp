// Lending a Storage to runs.
#include <algorithm>

#include "buffer/storage.hpp"

namespace zcopy::core {

// There are two legal ways for the host to hold memory between runs. Read and write commands on the
// host pointer move only the bytes needed. A map that stays open moves everything both ways, so it
// suits only memory that is in place, where it is free.
bool Storage::keeps_map() const {
  return choice_.placement == ZCOPY_IN_PLACE && memory_->may_stay_mapped() &&
         !(memory_->can_publish() && workspace_->device().skips_self_copy);
}

bool Storage::host_is_current() const {
  return bound_ && (kept_map_ != nullptr || memory_->can_publish());
}

void Storage::to_host(Enqueue to, std::span<const Range> results) {
  if (keeps_map()) {
    kept_map_ = static_cast<std::byte*>(memory_->map(to, {0, size_}, kept_access()));
  } else if (memory_->can_publish()) {
    for (const Range& range : results) {
      // A command on the host pointer must have the whole buffer to itself.
      if (&range != results.data()) to.queue.barrier();
      const Track::Span span = to.queue.trace("download", range.bytes);
      memory_->fetch(to, range);
      count(to.queue, Direction::kDown, range.bytes);
    }
  }
  memory_->relinquish(to);
}

void Storage::drop_kept_map(const Queue& queue) {
  if (kept_map_ == nullptr) return;
  unwaited_ = true;
  memory_->unmap({queue}, kept_map_, {0, size_}, kept_access());
  kept_map_ = nullptr;
}

bool Storage::is_bound() {
  const std::scoped_lock lock(mutex_);
  return bound_;
}

void Storage::require_idle() {
  const std::scoped_lock lock(mutex_);
  if (!borrowers_.empty())
    fail(ZCOPY_ERROR_IN_RUN, "the buffer is lent to a run; call zcopy_io_end first");
  if (!maps_.empty()) fail(ZCOPY_ERROR_MAPPED, "the buffer is mapped; unmap it first");
}

void Storage::give_to_host(const Queue& queue) {
  const std::scoped_lock lock(mutex_);
  require_open();
  if (bound_) return;
  if (!maps_.empty()) {
    fail(ZCOPY_ERROR_MAPPED, "the buffer is mapped; unmap it before binding it");
  }
  if (memory_ && (exposed_ || unwaited_ || keeps_map() || !memory_->may_stay_mapped())) {
    queue.barrier();
    unwaited_ = true;
    try {
      const Range all{0, size_};
      to_host({queue}, {&all, exposed_ && writes(device_access_) ? 1U : 0U});
      queue.wait();
    } catch (...) {
      ignoring_failure([&] { drop_kept_map(queue); });
      throw;
    }
    unwaited_ = false;
  } else if (memory_) {
    memory_->relinquish({queue});
  }
  bound_ = true;
}

const Storage::Borrower* Storage::running() const {
  const auto found = std::ranges::find(borrowers_, false, &Borrower::reclaimed);
  return found == borrowers_.end() ? nullptr : &*found;
}

void Storage::order_after_other_runs(const Queue& queue, bool also_running) {
  if (cl_event pending = pending_.get(); pending != nullptr && !has_failed(pending)) {
    queue.follow(pending);
  }
  for (const Borrower& other : borrowers_) {
    if (also_running || other.reclaimed) queue.follow(*other.queue);
  }
}

void Storage::lend(const void* run, const std::shared_ptr<Queue>& queue, const Loan& loan) {
  const std::scoped_lock lock(mutex_);
  require_open();
  if (!maps_.empty()) {
    fail(ZCOPY_ERROR_MAPPED, "its buffer is mapped; unmap it before zcopy_io_begin");
  }
  // Runs may read together. The host cannot have changed bytes that are lent, so a run that joins
  // another only has to come after that one's upload.
  const Borrower* other = running();
  if (other != nullptr) {
    const auto uploaded = [&](Range mine) {
      return std::ranges::any_of(other->loan.inputs, [&](Range r) { return r.contains(mine); });
    };
    if (!loan.outputs.empty() || !other->loan.outputs.empty() ||
        !std::ranges::all_of(loan.inputs, uploaded)) {
      fail(ZCOPY_ERROR_IN_RUN,
           "its memory is lent to another zcopy_io's run; end that run first, "
           "since runs can share memory only to read the same bytes");
    }
  }
  borrowers_.reserve(borrowers_.size() + 1);
  order_after_other_runs(*queue, true);
  // Unmaps and copies since the last run went to the buffer's own queue.
  if (unwaited_ && borrowers_.empty()) queue->follow(*current_queue());
  // Staging on the host reads the bytes now, so they must not be on their way from an earlier run.
  const bool host_is_final = !pending_ && borrowers_.empty();

  if (memory_ && other == nullptr) {
    unwaited_ = true;
    if (bound_) memory_->acquire({*queue});
    if (kept_map_ != nullptr) {
      drop_kept_map(*queue);
    } else if (memory_->can_publish()) {
      // The host may have written to outputs and to unused bytes, which no kernel will read.
      if (loan.inputs.empty() || loan.inputs.front().bytes < size_) {
        workspace_->device().tell_checker(memory_->mem(), ZCOPY_CHECK_WRITE_OUTSIDE_MAP);
      }
      for (const Range& range : loan.inputs) {
        if (&range != loan.inputs.data()) queue->barrier();
        // A cl_mem made for this very run already has the host's bytes.
        const Track::Span span = queue->trace("upload", range.bytes);
        if (bound_) memory_->publish({*queue, nullptr, host_is_final}, range);
        count(*queue, Direction::kUp, range.bytes);
      }
    }
  }
  bound_ = true;
  borrowers_.push_back({run, queue, loan, false});
}

void Storage::reclaim(const void* run, Enqueue to, const Loan& loan) {
  const std::scoped_lock lock(mutex_);
  FirstFailure failure;
  if (!closed()) failure.attempt([&] { order_after_other_runs(to.queue, false); });
  std::ranges::find(borrowers_, run, &Borrower::run)->reclaimed = true;
  last_reclaimer_ = run;
  if (memory_ && running() == nullptr) to_host(to, loan.outputs);
  failure.rethrow();
}

void Storage::settle(const void* run, const Event& pending) {
  const std::scoped_lock lock(mutex_);
  borrowers_.erase(std::ranges::find(borrowers_, run, &Borrower::run));
  if (last_reclaimer_ != run || closed()) return;
  pending_ = pending;
  if (borrowers_.empty()) unwaited_ = false;
}

void Storage::forget(cl_event pending) {
  const std::scoped_lock lock(mutex_);
  if (pending_.get() == pending) pending_ = {};
}

}  // namespace zcopy::core
