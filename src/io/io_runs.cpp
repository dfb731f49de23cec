// Beginning and ending an Io's runs.
#include <algorithm>

#include "io/io.hpp"

namespace zcopy::core {
namespace {

// Keeps the ranges disjoint, so that no byte moves twice.
void add_range(std::vector<Range>& ranges, Range range) {
  if (range.empty()) return;
  std::erase_if(ranges, [&](const Range& other) {
    if (!other.overlaps(range)) return false;
    const size_t start = std::min(range.offset, other.offset);
    range = {start, std::max(range.end(), other.end()) - start};
    return true;
  });
  ranges.push_back(range);
}

}  // namespace

Io::Io(std::shared_ptr<Workspace> workspace)
    : workspace_(std::move(workspace)), queue_(workspace_->queue()) {}

Io::~Io() {
  if (in_run_) ignoring_failure([&] { end({}); });
  ignoring_failure([&] { wait(); });
}

void Io::plan() {
  planned_ = 0;
  if (entries_.size() < bindings_.size()) entries_.resize(bindings_.size());
  for (const Binding& binding : bindings_) {
    if (binding.detached()) continue;
    const std::span planned(entries_.data(), planned_);
    const auto known = std::ranges::find(planned, binding.storage.get(), &Entry::storage);
    Entry& entry = known != planned.end() ? *known : entries_[planned_++];
    if (known == planned.end()) {
      entry.storage = binding.storage.get();
      entry.first = &binding;
      entry.inputs.clear();
      entry.outputs.clear();
    }
    add_range(binding.is_output ? entry.outputs : entry.inputs, {binding.offset(), binding.bytes});
  }
}

void Io::begin() {
  require_no_run("another cannot begin");
  try {
    resolve_pointers(workspace_, bindings_);
    plan();
    queue_->barrier();
    for (; lent_ < planned_; ++lent_) {
      const Entry& entry = entries_[lent_];
      try {
        entry.storage->lend(this, queue_, entry.loan());
      } catch (const Error& error) {
        throw Error(error.status(),
                    concat("'", entry.first->name, "' cannot be lent: ", error.what()),
                    error.opencl_code());
      }
    }
    queue_->barrier();
  } catch (...) {
    // No kernel has run, so the memory goes back with nothing downloaded.
    for (Entry& entry : std::span(entries_.data(), lent_)) entry.outputs.clear();
    in_run_ = true;
    ignoring_failure([&] { end({}); });
    drop_pointer_storages();
    throw;
  }
  for (Binding& binding : bindings_) {
    ++binding.runs;
    if (binding.is_pointer())
      binding.pinned = binding.storage->choice().placement == ZCOPY_MIRRORED;
  }
  in_run_ = true;
}

void Io::reclaim_all(Event* last, bool may_block, FirstFailure& failure) {
  in_run_ = false;
  failure.attempt([&] { queue_->barrier(); });
  const std::span lent(entries_.data(), lent_);
  // Outputs go last, so that the final command is likely to give the event to wait for.
  const Entry* final = nullptr;
  for (const Entry& entry : lent) {
    if (final == nullptr || !entry.outputs.empty()) final = &entry;
  }
  const auto reclaim = [&](const Entry& entry, Event* done) {
    failure.attempt([&] {
      entry.storage->reclaim(this, {*queue_, done, may_block}, entry.loan());
    });
  };
  for (const Entry& entry : lent) {
    if (&entry != final) reclaim(entry, nullptr);
  }
  if (final != nullptr) reclaim(*final, last);
}

void Io::settle_all(const Event& pending, FirstFailure& failure) {
  for (const Entry& entry : std::span(entries_.data(), std::exchange(lent_, 0))) {
    failure.attempt([&] { entry.storage->settle(this, pending); });
  }
}

void Io::end(Events after) {
  require_run("zcopy_io_end");
  FirstFailure failure;
  // The hand-back must happen even after a failure, so it never depends on the caller's events.
  failure.attempt([&] { queue_->wait_for_foreign(after); });
  Event last;
  // An event costs a microsecond, or a whole marker if nothing is handed back. But PoCL's clFinish
  // also waits for all that other threads enqueue meanwhile.
  const bool by_event = workspace_->device().is_cpu && !queue_->has_one_thread();
  reclaim_all(by_event ? &last : nullptr, true, failure);
  FirstFailure waiting;
  waiting.attempt([&] { by_event ? queue_->wait(last.get()) : queue_->finish(); });
  failure.attempt([&] { throw_if_failed(after); });
  settle_all({}, failure);
  in_flight_ = {};
  failure.rethrow();
  waiting.rethrow();
}

Event Io::end_async(Events after) {
  require_run("zcopy_io_end_async");
  FirstFailure failure;
  failure.attempt([&] { queue_->barrier(after); });
  Event done;
  reclaim_all(after.empty() ? &done : nullptr, false, failure);
  failure.attempt([&] {
    if (!done) done = queue_->marker(after);
    queue_->flush();
    in_flight_ = done;
  });
  if (!failure) settle_all(done, failure);
  if (failure) {
    // There is no event to hand out, so the memory must be the caller's on return.
    ignoring_failure([&] { queue_->wait(); });
    settle_all({}, failure);
  }
  failure.rethrow();
  return done;
}

void Io::wait() {
  if (!in_flight_) return;
  const Event run = std::move(in_flight_);
  FirstFailure failure;
  failure.attempt([&] { queue_->wait(run.get()); });
  for (const Binding& binding : bindings_) {
    if (binding.storage) binding.storage->forget(run.get());
  }
  failure.rethrow();
}

void Io::require_run(const char* call) const {
  if (!in_run_) {
    fail(ZCOPY_ERROR_NOT_IN_RUN, "no run has begun; call zcopy_io_begin before ", call);
  }
}

void Io::require_no_run(const char* what) const {
  if (in_run_) fail(ZCOPY_ERROR_IN_RUN, "a run has begun, so ", what, "; call zcopy_io_end first");
}

}  // namespace zcopy::core
