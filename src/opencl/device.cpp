#include "opencl/device.hpp"

#include <algorithm>
#include <cstdint>

namespace zcopy::core {

Device::Device(cl_device_id device)
    : id(device),
      platform(info<cl_platform_id>(clGetDeviceInfo, id, CL_DEVICE_PLATFORM)),
      name(info_text(clGetDeviceInfo, id, CL_DEVICE_NAME)),
      // Simulators claim every type at once, and are treated as GPUs.
      is_cpu((info<cl_device_type>(clGetDeviceInfo, id, CL_DEVICE_TYPE) &
              ~cl_device_type{CL_DEVICE_TYPE_DEFAULT}) == CL_DEVICE_TYPE_CPU),
      base_alignment(
          std::max(1U, info<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8)),
      cache_line(
          std::max(64U, info<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE))),
      max_allocation(std::min<cl_ulong>(
          info<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE), SIZE_MAX / 2)),
      skips_self_copy(info_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME) ==
                      "Portable Computing Language"),
      ignore_findings(extension_function<zcopy_check_ignore_function>(ZCOPY_CHECK_IGNORE_NAME)) {}

}  // namespace zcopy::core
