// Which images a device can have.
#pragma once

#include <zcopy/import.h>

#include "base/layout.hpp"
#include "driver/device.hpp"
#include "opencl/memory.hpp"

namespace zcopy::core {

// Checks a caller's image against the device. If that lacks the format, the error names the
// nearest.
Layout checked_image(cl_context context, const Device& device, const zcopy_image_layout& given,
                     zcopy_access device_access);

}  // namespace zcopy::core
