// The back end for 2D images over host memory.
#pragma once

#include "memory/host_memory.hpp"

namespace zcopy::core {

// Checks a caller's layout against the device, and completes it.
HostImage checked_layout(cl_context context, const Device& device, const zcopy_image_layout& given,
                         zcopy_access device_access);

std::unique_ptr<Memory> make_image_memory(cl_context context, cl_mem_flags flags,
                                          const Request& request, zcopy_placement placement);

}  // namespace zcopy::core
