#include "io/ring.hpp"

namespace zcopy::core {

Ring::Ring(const Workspace& workspace, std::vector<Io*> ios)
    : ios_(std::move(ios)),
      steps_(ios_.size()),
      is_serial_(workspace.device().has(Quirk::kSharedKernelState)) {
  for (Io* io : ios_) {
    own_queues_.push_back(workspace.make_queue());
    io->set_queue(own_queues_.back());
  }
}

uint64_t Ring::take() {
  if (is_full()) {
    fail(ZCOPY_ERROR_IN_RUN, "all ", ios_.size(),
         " slots are pending; call zcopy_ring_collect first, or give the ring a callback");
  }
  if (is_serial_ && !is_taken_ && pending() > 0) {
    const Queue& previous = *ios_[slot_of(submitted_ - 1)]->queue();
    ios_[slot_of(submitted_)]->queue()->follow_even_if_failed(previous);
  }
  is_taken_ = true;
  return submitted_;
}

uint64_t Ring::taken() const {
  if (!is_taken_) fail(ZCOPY_ERROR_NOT_IN_RUN, "no slot is taken; call zcopy_ring_take first");
  return submitted_;
}

uint64_t Ring::oldest() const {
  if (pending() == 0) fail(ZCOPY_ERROR_NOT_IN_RUN, "no step is pending; submit one first");
  return collected_;
}

void Ring::submit(Events after, bool polled) {
  Io& io = *ios_[slot_of(taken())];
  Step& step = steps_[slot_of(taken())];
  io.require_run("zcopy_ring_submit");
  step.events.reserve(after.size() + 1);
  // An event lets a step be passed on before its slot is needed, which matters only in a slow loop.
  constexpr std::chrono::microseconds kSlow{200};
  const auto now = std::chrono::steady_clock::now();
  const bool is_slow = now - last_submission_ > kSlow;
  last_submission_ = now;
  // Without an event, collecting finishes the queue, and others may have work on a stream's.
  const bool is_on_stream = io.queue() != own_queues_[slot_of(taken())];
  const bool needs_event = (polled && is_slow) || is_on_stream || !after.empty();
  try {
    bool has_ended = false;
    if (!needs_event) has_ended = io.end_without_event();
    if (!has_ended) step.events.push_back(io.end_async(after));
    for (cl_event event : after) step.events.push_back(Event::retain(event));
  } catch (...) {
    step.failure = std::current_exception();
  }
  is_taken_ = false;
  ++submitted_;
}

bool Ring::oldest_has_ended() const {
  if (pending() == 0) return false;
  const Step& step = steps_[slot_of(collected_)];
  return step.failure || (!step.events.empty() && has_completed(step.events.front().get()));
}

void Ring::collect() {
  const uint64_t number = oldest();
  Step& step = steps_[slot_of(number)];
  ++collected_;
  FirstFailure failure;
  if (step.failure)
    failure.attempt([&] { std::rethrow_exception(std::exchange(step.failure, nullptr)); });
  failure.attempt([&] { ios_[slot_of(number)]->wait(); });
  for (const Event& event : step.events) {
    cl_event raw = event.get();
    failure.attempt([&] { throw_if_failed({&raw, 1}); });
  }
  step.events.clear();
  try {
    failure.rethrow();
  } catch (const Error& error) {
    throw Error(error.status(), concat("step ", number, " failed: ", error.what()),
                error.opencl_code());
  }
}

}  // namespace zcopy::core
