// The turns of a ring of ios: which is next, which are in flight, and how each of those ended.
#pragma once

#include <chrono>

#include "io/io.hpp"

namespace zcopy::core {

class Ring {
 public:
  // Gives each io a queue of its own.
  Ring(const Workspace& workspace, std::vector<Io*> ios);

  size_t pending() const { return static_cast<size_t>(submitted_ - collected_); }
  bool is_taken() const { return is_taken_; }
  bool is_full() const { return pending() == ios_.size(); }
  size_t slot_of(uint64_t step) const { return static_cast<size_t>(step % ios_.size()); }

  // These give a step's number, or throw if there is no such step.
  uint64_t take();
  uint64_t taken() const;
  uint64_t oldest() const;

  // With `polled`, oldest_has_ended() may be asked about the step.
  void submit(Events after, bool polled);
  bool oldest_has_ended() const;
  // The step is collected even if this throws its failure.
  void collect();

 private:
  struct Step {
    // The end of the run, if it has an event, and then the caller's, since a driver need not pass
    // their failure on.
    std::vector<Event> events;
    std::exception_ptr failure;
  };

  std::vector<Io*> ios_;
  // These last while an io is on another stream, since the user may still have their handles.
  std::vector<std::shared_ptr<Queue>> own_queues_;
  std::vector<Step> steps_;
  bool is_serial_;  // Each step starts after the last, under the quirk shared-kernel-state.
  uint64_t submitted_ = 0;
  uint64_t collected_ = 0;
  bool is_taken_ = false;
  std::chrono::steady_clock::time_point last_submission_;
};

}  // namespace zcopy::core
