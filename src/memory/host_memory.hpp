// Host memory at a fixed address, which the driver wraps or zcopy stages.
#pragma once

#include "driver/device.hpp"
#include "memory/pinned.hpp"
#include "memory/request.hpp"
#include "opencl/memory.hpp"

namespace zcopy::core {

// `mem` wraps request.host or, if staged, stands in for it. Large runs pass through `pinned`, if
// it is given.
std::unique_ptr<Memory> make_host_memory(const Device& device, Mem mem, const Request& request,
                                         zcopy_placement placement, PinnedPool* pinned = nullptr);

}  // namespace zcopy::core
