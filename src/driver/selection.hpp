// Listing devices, and choosing one by a selector.
#pragma once

#include <zcopy/base.h>

#include <vector>

namespace zcopy::core {

// Never empty: having no device is an error.
std::vector<cl_device_id> list_devices();

cl_device_id select_device(const char* selector);

}  // namespace zcopy::core
