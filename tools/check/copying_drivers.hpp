// What a mirror needs on a driver that may keep yet another copy, as a discrete GPU's does.
#pragma once

#include "check/state.hpp"

namespace zcopy::checker {

// Other drivers may protect the pages of SVM themselves.
bool has_only_cpus(cl_context context);
// Whether the host can see what commands do to memory that is wrapped in this context.
bool works_in_place(cl_context context);

using Write = std::function<cl_int(const void* source, const Enqueue&)>;

// Enqueues a write from `source`, of the bytes at `addresses`. Call it without State::mutex.
//
// NVIDIA reads ordinary memory as a write is enqueued, and pinned memory when its turn comes. It
// pins a mirror's device copy, where it would have pinned the host's. So bytes that an earlier
// command has yet to deliver to the host's copy are passed on through the device's.
cl_int write_in_turn(const Enqueue& enqueue, const void* source, const Spans& addresses,
                     const Write& write);

}  // namespace zcopy::checker
