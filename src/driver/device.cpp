#include "driver/device.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <bit>

namespace zcopy::core {

Device::Device(cl_device_id device, const char* quirk_switches) : id(device) {
  const auto number = [&](cl_device_info query) {
    return info<cl_uint>(clGetDeviceInfo, id, query);
  };
  const auto text = [&](cl_device_info query) { return info_text(clGetDeviceInfo, id, query); };
  platform = info<cl_platform_id>(clGetDeviceInfo, id, CL_DEVICE_PLATFORM);
  name = text(CL_DEVICE_NAME);
  platform_name = info_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME);
  extensions = concat(" ", text(CL_DEVICE_EXTENSIONS), " ");
  major_version = std::strtol(text(CL_DRIVER_VERSION).c_str(), nullptr, 10);
  // Simulators claim every type at once, and are treated as GPUs.
  is_cpu = (info<cl_device_type>(clGetDeviceInfo, id, CL_DEVICE_TYPE) &
            ~cl_device_type{CL_DEVICE_TYPE_DEFAULT}) == CL_DEVICE_TYPE_CPU;
  unified_memory = number(CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE;
  base_alignment = std::bit_ceil(number(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8);
  cache_line = std::max(64U, number(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE));
  max_allocation = static_cast<size_t>(std::min<cl_ulong>(
      info<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE), SIZE_MAX / 2));
  if (!text(CL_DEVICE_VERSION).starts_with("OpenCL 1.") &&
      newer_function("clSVMAlloc") != nullptr) {
    // A device that refuses the query has no SVM.
    clGetDeviceInfo(id, CL_DEVICE_SVM_CAPABILITIES, sizeof svm, &svm, nullptr);
  }
  ignore_findings = reinterpret_cast<zcopy_check_ignore_function>(
      clGetExtensionFunctionAddressForPlatform(platform, ZCOPY_CHECK_IGNORE_NAME));
  quirks = quirks_of(*this, quirk_switches);
}

bool Device::has_extension(std::string_view extension) const {
  return extensions.find(concat(" ", extension, " ")) != std::string::npos;
}

void Device::check_size(size_t bytes) const {
  if (bytes > max_allocation) {
    fail(ZCOPY_ERROR_TOO_LARGE, bytes, " bytes are more than the limit of ", max_allocation,
         " for one buffer on ", name, "; split the data over several buffers");
  }
}

void* newer_function(const char* name) { return dlsym(RTLD_DEFAULT, name); }

}  // namespace zcopy::core
