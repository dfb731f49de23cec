// The back ends for host memory at a fixed address: shared with the driver, or staged.
#pragma once

#include "memory/route.hpp"

namespace zcopy::core {

// `mem` was created over request.host with CL_MEM_USE_HOST_PTR.
std::unique_ptr<Memory> make_shared_memory(Mem mem, const Request& request,
                                           zcopy_placement placement);

// `mem` is a device buffer that stands in for request.host. Large runs pass through `pinned`, if
// given.
std::unique_ptr<Memory> make_staged_memory(Mem mem, const Request& request, PinnedPool* pinned);

}  // namespace zcopy::core
