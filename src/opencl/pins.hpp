// For the quirk pins-by-address. Such a driver pins the memory of each CL_MEM_USE_HOST_PTR buffer,
// and fails a command on rows of host memory that start inside a pin and end past it.
//
// It looks only as the command starts. One that a user event holds back is therefore accepted and
// fails later, even for a pin that was made meanwhile. So zcopy keeps the two apart itself.
#pragma once

#include <functional>

#include "base/range.hpp"
#include "opencl/queue.hpp"

namespace zcopy::core {

// The addresses count as pinned for as long as the result lives.
[[nodiscard]] std::shared_ptr<void> note_pin(Range addresses);

// Throws if pinning the addresses would fail a command in flight. Call note_pin() first, so that
// another thread's command either sees the pin or is seen here.
void require_no_rows_leaving(Range addresses);

// Returns what `enqueue` does, which gets the place for the command's event. For rows that leave a
// pin it is not called, and the result is the driver's own refusal: CL_INVALID_VALUE.
cl_int enqueue_on_host_rows(const Queue& queue, Range addresses, cl_event* done,
                            const std::function<cl_int(cl_event*)>& enqueue);

}  // namespace zcopy::core
