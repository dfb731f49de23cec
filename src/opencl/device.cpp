#include "opencl/device.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>

namespace zcopy::core {

// Simulators claim every type at once, and are treated as GPUs.
bool is_cpu_device(cl_device_id device) {
  const auto type = info<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE);
  return (type & ~cl_device_type{CL_DEVICE_TYPE_DEFAULT}) == CL_DEVICE_TYPE_CPU;
}

Device::Device(cl_device_id device)
    : id(device),
      platform(info<cl_platform_id>(clGetDeviceInfo, id, CL_DEVICE_PLATFORM)),
      name(info_text(clGetDeviceInfo, id, CL_DEVICE_NAME)),
      is_cpu(is_cpu_device(id)),
      base_alignment(
          std::max(1U, info<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8)),
      cache_line(
          std::max(64U, info<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE))),
      max_allocation(std::min<cl_ulong>(
          info<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE), SIZE_MAX / 2)),
      skips_self_copy(info_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME) ==
                      "Portable Computing Language"),
      ignore_findings(extension_function<zcopy_check_ignore_function>(ZCOPY_CHECK_IGNORE_NAME)),
      extensions(concat(" ", info_text(clGetDeviceInfo, id, CL_DEVICE_EXTENSIONS), " ")),
      unified_memory(info<cl_bool>(clGetDeviceInfo, id, CL_DEVICE_HOST_UNIFIED_MEMORY) !=
                     CL_FALSE) {
  if (!info_text(clGetDeviceInfo, id, CL_DEVICE_VERSION).starts_with("OpenCL 1.") &&
      newer_function("clSVMAlloc") != nullptr) {
    // A device that refuses the query has no SVM.
    clGetDeviceInfo(id, CL_DEVICE_SVM_CAPABILITIES, sizeof svm, &svm, nullptr);
  }
}

bool Device::has_extension(std::string_view extension) const {
  return extensions.find(concat(" ", extension, " ")) != std::string::npos;
}

void* newer_function(const char* name) { return dlsym(RTLD_DEFAULT, name); }

}  // namespace zcopy::core
