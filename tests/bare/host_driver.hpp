// A driver for systems that have none: one CPU device with buffers, and no kernels. Every command
// runs as it is enqueued, and nothing is ever freed.
#pragma once

namespace zcopy::test {

// A zcopy_function_finder.
void* find_host_function(const char* name, void* unused);

}  // namespace zcopy::test
