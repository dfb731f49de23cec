// Gives the bytes that each transfer moves to the account of its call site.
#pragma once

#include "advise/queues.hpp"
#include "watch/tool.hpp"

namespace zcopy::advise {

// Hold no Mutex for these.
cl_int read_or_write(const Command& command, Queue& queue);
cl_int map(const Command& command, Queue& queue);
cl_int unmap(const Command& command, Queue& queue);
// For an object that CL_MEM_COPY_HOST_PTR has just filled, in that time.
void count_contents(const Memory& memory, uint64_t nanoseconds);

}  // namespace zcopy::advise
