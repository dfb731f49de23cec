// Waits that Ctrl-C can end. No call of OpenCL's that blocks can be left early, so the work is
// waited for here first, and the call that follows finds it done.
#pragma once

#include <chrono>

#include "native.hpp"

namespace zcopy::python {

// An event for the queue's work so far. It is null if the driver refuses, which the call that
// follows then reports.
Event marker_on(cl_command_queue queue);

// Null has ended, and has not failed.
bool has_ended(cl_event event);
bool has_failed(cl_event event);

// The waits of one io, ring, stream or model.
//
// Being ready for Ctrl-C costs some microseconds. A fast loop would feel that, and its waits end
// soon anyway. So a wait is left to the driver if it closely follows several that were short.
class Waiter {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Waiter(const Workspace& workspace);

  // False on other threads than the main one, as Python handles no signals there.
  bool expects_ctrl_c(Clock::time_point now = Clock::now()) const;
  bool is_cpu() const { return is_cpu_; }

 private:
  friend class Wait;

  unsigned forks_;
  bool is_cpu_;
  bool polls_;
  int short_waits_ = 0;  // In a row.
  Clock::time_point last_end_;
};

// One wait. It must last until the call that blocks has returned.
class Wait {
 public:
  explicit Wait(Waiter& waiter);
  Wait(const Wait&) = delete;
  ~Wait();

  bool is_interruptible() const { return is_interruptible_; }
  // If it is, this waits for the event, and throws what a signal's handler raises. It reports no
  // failure of the event. Call it without the GIL.
  void until(cl_event event) const;

 private:
  Waiter& waiter_;
  Waiter::Clock::time_point start_;
  bool is_interruptible_;
};

}  // namespace zcopy::python
