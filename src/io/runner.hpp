// An io's runs: beginning and ending one on its queue, and waiting for one that is in flight.
#pragma once

#include "io/bound_pointers.hpp"
#include "io/run_plan.hpp"

namespace zcopy::core {

class Runner {
 public:
  Runner(const Device& device, std::shared_ptr<Queue> queue)
      : device_(device), queue_(std::move(queue)) {}
  Runner(const Runner&) = delete;

  const std::shared_ptr<Queue>& queue() const { return queue_; }
  // No run may be open. It waits for one that is in flight.
  void set_queue(std::shared_ptr<Queue> queue);
  bool is_in_run() const { return is_in_run_; }

  // After a failure no run is open.
  void begin(const Bindings& bindings, BoundPointers& pointers, Events after);

  // Each of these ends the open run, even if it throws.
  void end(Events after);
  Event end_async(Events after);
  // The same with no event, which saves NVIDIA 5 microseconds. wait() then finishes the queue, so
  // nobody else should be using that. False, having done nothing, if the run needs an event.
  bool end_without_event();

  // For the run in flight, if there is one. The second is for callers that it must not stop: its
  // failure is reported through its event.
  void wait();
  void wait_quietly() noexcept;

 private:
  void start(BoundPointers& pointers, Events after);
  void enqueue_end(Enqueue last, FirstFailure& failure);

  const Device& device_;
  std::shared_ptr<Queue> queue_;
  RunPlan plan_;
  bool is_in_run_ = false;
  // What the open run began after and had yet to complete. If one fails, so must the run's end.
  std::vector<Event> start_events_;

  // What is in flight: the last run that has an event, and the storages' work in runs that have
  // none.
  Event last_run_;
  bool has_run_without_event_ = false;
  std::vector<std::pair<std::shared_ptr<Storage>, uint64_t>> work_without_event_;
};

}  // namespace zcopy::core
