// The back ends for host memory at a fixed address: shared with the driver, or staged.
#pragma once

#include <memory>

#include "memory/memory.hpp"

namespace zcopy::core {

// `mem` was created over `host` with CL_MEM_USE_HOST_PTR.
std::unique_ptr<Memory> make_shared_memory(Mem mem, std::byte* host, zcopy_access device_access,
                                           bool in_place);

// `mem` is a device buffer that stands in for `host`.
std::unique_ptr<Memory> make_staged_memory(Mem mem, std::byte* host, zcopy_access device_access);

}  // namespace zcopy::core
