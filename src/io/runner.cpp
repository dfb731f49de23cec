#include "io/runner.hpp"

#include "storage/runs.hpp"

namespace zcopy::core {
namespace {

// The caller's events for the end of a run, together with those that the run began after.
class EndEvents {
 public:
  EndEvents(Events given, std::vector<Event> start_events)
      : events_(given), start_events_(std::move(start_events)) {
    if (start_events_.empty()) return;
    all_.assign(given.begin(), given.end());
    for (const Event& start : start_events_) all_.push_back(start.get());
    events_ = all_;
  }
  EndEvents(const EndEvents&) = delete;

  Events get() const { return events_; }

 private:
  Events events_;
  std::vector<Event> start_events_;
  std::vector<cl_event> all_;
};

}  // namespace

void Runner::set_queue(std::shared_ptr<Queue> queue) {
  wait();
  queue_ = std::move(queue);
}

void Runner::begin(const Bindings& bindings, BoundPointers& pointers, Events after) {
  throw_if_failed(after);
  try {
    pointers.resolve_all(queue_, last_run_);
    plan_.make(bindings, queue_);
    // From here on only the driver can fail.
    is_in_run_ = true;
    start(pointers, after);
  } catch (...) {
    plan_.abandon();
    if (is_in_run_) logging_failure("ending a run that could not begin", [&] { end({}); });
    pointers.drop_new_buffers();
    throw;
  }
  pointers.keep_new_buffers();
  pointers.count_run();
}

void Runner::start(BoundPointers& pointers, Events after) {
  plan_.bind_buffers();
  for (cl_event event : after) {
    if (!has_completed(event)) start_events_.push_back(Event::retain(event));
  }
  if (start_events_.empty()) {
    queue_->barrier();
  } else {
    queue_->barrier(after);
    plan_.await_start_events(*queue_, start_events_);
  }
  const bool follows_neighbours = plan_.order_after_neighbours(*queue_, pointers.has_new_buffers());
  plan_.begin(!follows_neighbours && start_events_.empty());
  queue_->barrier();
}

void Runner::enqueue_end(Enqueue last, FirstFailure& failure) {
  is_in_run_ = false;
  failure.attempt([&] { queue_->barrier(); });
  plan_.end(last, failure);
}

void Runner::end(Events after) {
  const EndEvents events(after, std::exchange(start_events_, {}));
  FirstFailure failure;
  // The hand-over to the host must happen even after a failure, so it never depends on the caller's
  // events.
  failure.attempt([&] { queue_->wait_for_foreign(events.get()); });
  queue_->note_thread();
  // An event costs a microsecond more than clFinish, or a whole marker if nothing is handed back.
  const bool by_event = device_.has(Quirk::kGreedyFinish) && !queue_->has_one_thread();
  Event last;
  bool has_finished = false;
  enqueue_end({*queue_, by_event ? &last : nullptr, true, &has_finished}, failure);

  // A failed event of the caller's says more than the failure of the wait, so it is reported first.
  FirstFailure waiting;
  waiting.attempt([&] {
    if (has_finished) return;
    if (by_event) return queue_->wait(last.get());
    queue_->finish();
  });
  failure.attempt([&] { throw_if_failed(events.get()); });
  plan_.note_end({});
  last_run_ = {};
  failure.rethrow();
  waiting.rethrow();
}

Event Runner::end_async(Events after) {
  const EndEvents events(after, std::exchange(start_events_, {}));
  FirstFailure failure;
  failure.attempt([&] { queue_->barrier(events.get()); });
  // On Intel's CPU runtime a command's event keeps its buffer alive, so the caller gets a marker.
  enqueue_end({*queue_}, failure);
  Event done;
  failure.attempt([&] {
    done = queue_->marker(events.get());
    last_run_ = done;
  });
  if (failure) {
    // With no event to hand out, the memory must be the caller's on return.
    logging_failure("waiting for a run that has failed", [&] { queue_->wait(); });
    done = {};
  }
  plan_.note_end(done);
  failure.rethrow();
  return done;
}

bool Runner::end_without_event() {
  // The next upload of staged memory may have to wait for this run's download.
  const auto is_staged = [](const RunPlan::Entry& entry) {
    return entry.storage->allocation().placement() == ZCOPY_STAGED;
  };
  if (!start_events_.empty() || std::ranges::any_of(plan_.entries(), is_staged)) return false;

  work_without_event_.reserve(work_without_event_.size() + plan_.entries().size());
  FirstFailure failure;
  enqueue_end({*queue_}, failure);
  has_run_without_event_ = true;
  for (const RunPlan::Entry& entry : plan_.entries())
    work_without_event_.emplace_back(entry.binding->buffer->view().storage, entry.work);
  failure.attempt([&] { queue_->flush(); });
  if (failure) wait_quietly();
  failure.rethrow();
  return true;
}

void Runner::wait() {
  const Event last_run = std::move(last_run_);
  FirstFailure failure;
  if (has_run_without_event_) failure.attempt([&] { queue_->finish(); });
  if (last_run) failure.attempt([&] { queue_->wait(last_run.get()); });
  for (const auto& [storage, work] : work_without_event_) note_end(*storage, work, {});
  work_without_event_.clear();
  has_run_without_event_ = false;
  failure.rethrow();
}

void Runner::wait_quietly() noexcept {
  logging_failure("waiting for an io's last run", [&] { wait(); });
}

}  // namespace zcopy::core
