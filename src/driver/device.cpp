#include "driver/device.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <sstream>

#include "system/system.hpp"

namespace zcopy::core {

Device::Device(cl_device_id device, const char* quirk_switches) : id(device) {
  const auto number = [&](cl_device_info query) {
    return info<cl_uint>(clGetDeviceInfo, id, query);
  };
  const auto text = [&](cl_device_info query) { return info_text(clGetDeviceInfo, id, query); };
  platform = info<cl_platform_id>(clGetDeviceInfo, id, CL_DEVICE_PLATFORM);
  name = text(CL_DEVICE_NAME);
  platform_name = info_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME);
  std::istringstream names(text(CL_DEVICE_EXTENSIONS));
  for (std::string next; names >> next;) extensions.insert(next);
  major_version = std::strtol(text(CL_DRIVER_VERSION).c_str(), nullptr, 10);
  // Simulators claim every type at once. They are treated as GPUs that have no bus.
  const auto type = info<cl_device_type>(clGetDeviceInfo, id, CL_DEVICE_TYPE);
  is_cpu = (type & ~cl_device_type{CL_DEVICE_TYPE_DEFAULT}) == CL_DEVICE_TYPE_CPU;
  is_across_bus =
      (type & CL_DEVICE_TYPE_CPU) == 0 && number(CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_FALSE;
  base_alignment = std::bit_ceil(number(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8);
  cache_line = std::max<size_t>(host_cache_line(), number(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE));
  max_allocation = static_cast<size_t>(std::min<cl_ulong>(
      info<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE), SIZE_MAX / 2));
  if (!text(CL_DEVICE_VERSION).starts_with("OpenCL 1.") &&
      std::ranges::all_of(std::array{"clSVMAlloc", "clSVMFree", "clSetKernelArgSVMPointer",
                                     "clEnqueueSVMMap", "clEnqueueSVMUnmap"},
                          opencl_function)) {
    // A device that refuses the query has no SVM.
    clGetDeviceInfo(id, CL_DEVICE_SVM_CAPABILITIES, sizeof svm, &svm, nullptr);
  }
  if (has_extension("cl_khr_external_memory") &&
      opencl_function("clCreateBufferWithProperties") != nullptr) {
    logging_failure("asking what the device can import", [&] {
      import_types = info_list<cl_uint>(clGetDeviceInfo, id,
                                        CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR);
    });
  }
  ignore_findings = reinterpret_cast<zcopy_check_ignore_function>(
      clGetExtensionFunctionAddressForPlatform(platform, ZCOPY_CHECK_IGNORE_NAME));
  name_argument = reinterpret_cast<zcopy_check_name_argument_function>(
      clGetExtensionFunctionAddressForPlatform(platform, ZCOPY_CHECK_NAME_ARGUMENT_NAME));
  note_measuring = reinterpret_cast<zcopy_check_measuring_function>(
      clGetExtensionFunctionAddressForPlatform(platform, ZCOPY_CHECK_MEASURING_NAME));
  note_in_place = reinterpret_cast<zcopy_check_in_place_function>(
      clGetExtensionFunctionAddressForPlatform(platform, ZCOPY_CHECK_IN_PLACE_NAME));
  quirks = quirks_of(*this, quirk_switches);
}

bool Device::has_extension(std::string_view extension) const {
  return extensions.contains(extension);
}

// Intel's GPUs import dma-bufs without listing the extension for them.
bool Device::imports(cl_uint handle_type, std::string_view extension) const {
  return std::ranges::count(import_types, handle_type) > 0 ||
         (has_extension(extension) && opencl_function("clCreateBufferWithProperties") != nullptr);
}

void Device::check_size(size_t bytes) const {
  if (bytes > max_allocation) {
    fail(ZCOPY_ERROR_TOO_LARGE, bytes, " bytes are more than the limit of ", max_allocation,
         " for one buffer on ", name, "; split the data over several buffers");
  }
}

}  // namespace zcopy::core
