// Passes a command on to the driver, and notes it on its queue and in the trace.
#pragma once

#include "advise/tracing.hpp"
#include "watch/tool.hpp"

namespace zcopy::advise {

struct Submitted {
  cl_int code = CL_SUCCESS;
  uint64_t start = 0;  // After any wait for earlier commands.
  uint64_t end = 0;
  bool is_timed = false;  // The call took as long as the command, and no longer.
  OwnEvent event{};       // If it was asked for.
};

struct Request {
  Activity activity = Activity::kOther;
  Account* account = nullptr;
  uint64_t bytes = 0;
  bool wants_event = false;
};

// Hold no Mutex for these.

// On a queue that is in order, a blocking call would wait for the very same commands.
bool wait_for_turn(const Enqueue& at);
// A blocking transfer first waits for its turn, if the budget allows.
Submitted submit(const Command& command, Queue& queue, const Request& request);
cl_int launch(const Command& command, Queue& queue);

}  // namespace zcopy::advise
