// Which image formats a device has.
#pragma once

#include "opencl/memory.hpp"

namespace zcopy::core {

// Throws, naming the nearest format, if the context lacks this one.
size_t pixel_bytes_of(cl_context context, const cl_image_format& format, cl_mem_flags flags);

}  // namespace zcopy::core
