// The trace of calls and commands. For it every queue is made to profile, unknown to the program.
// That slows small transfers on NVIDIA's driver, so nothing else relies on it.
#pragma once

#include "advise/queues.hpp"

namespace zcopy::advise {

// An event of the adviser's own. Hold no Mutex as the last reference goes.
using OwnEvent = std::shared_ptr<_cl_event>;

// Whether to ask for the next command's event. One costs a short launch as much again, so commands
// that come too fast appear only as calls.
bool wants_device_time(const Queue& queue);
// `call` needs no track. With an event, the command is also traced once it has ended.
void trace_call(Event call, Queue* queue = nullptr, OwnEvent event = nullptr);

// Hold no Mutex for these two.
void trace_ended_commands();
void install_queue_hooks(cl_icd_dispatch& table);
// For the child of a fork.
void forget_traced_commands();

}  // namespace zcopy::advise
