// Waits that Ctrl-C can end. No call of OpenCL's that blocks can be left early, so the work is
// waited for here first, and the call that follows finds it done.
#pragma once

#include "native.hpp"

namespace zcopy::python {

// Python handles signals only on its main thread, so no other needs such a wait.
bool is_main_thread();

// An event for the queue's work so far. It is null if the driver refuses, which the call that
// follows then reports.
Event marker_on(cl_command_queue queue);

// These do not report a failure of the command: an event that has failed has ended.
bool has_ended(cl_event event);
bool has_failed(cl_event event);

// What waiting depends on in a workspace.
class Waiter {
 public:
  explicit Waiter(const Workspace& workspace);

  // Call it without the GIL. It throws what a signal's handler raises. Null has ended.
  void wait(cl_event event) const;

  bool is_cpu() const { return is_cpu_; }

 private:
  bool is_cpu_;
  bool shuns_callbacks_;
};

}  // namespace zcopy::python
