// Host memory at a fixed address, which the driver wraps or zcopy stages.
#pragma once

#include "driver/device.hpp"
#include "memory/pinned.hpp"
#include "memory/request.hpp"
#include "opencl/memory.hpp"

namespace zcopy::core {

// Pinned memory for a staged run's bytes to pass through: a block of its own, or else the pool's.
struct Pinned {
  PinnedPool* pool = nullptr;
  PinnedBlock* own_block = nullptr;
};

// `mem` wraps request.host or, if staged, stands in for it.
std::unique_ptr<Memory> make_host_memory(const Device& device, Mem mem, const Request& request,
                                         zcopy_placement placement, Pinned pinned = {});

}  // namespace zcopy::core
