// The facts about a device that zcopy's choices rest on.
#pragma once

#include <zcopy/check.h>

#include <string>

#include "opencl/handle.hpp"

namespace zcopy::core {

bool is_cpu_device(cl_device_id device);

struct Device {
  explicit Device(cl_device_id device);

  // Under `zcopy check`, stops those kinds of finding being reported for the object.
  void tell_checker(cl_mem mem, cl_uint kinds) const {
    if (ignore_findings != nullptr) ignore_findings(mem, kinds);
  }

  // To add to the flags of device memory. PoCL allocates that at its first use and aborts if it
  // cannot, while on a CPU this flag gives the same memory at once, or an error.
  cl_mem_flags eager_flag() const {
    return is_cpu && skips_self_copy && ignore_findings == nullptr ? CL_MEM_ALLOC_HOST_PTR : 0;
  }

  // PoCL can crash if a sub-buffer is released while its parent has commands, so there they stay
  // until the parent is idle and closes.
  bool keeps_sub_buffers() const { return skips_self_copy; }

  bool has_extension(std::string_view extension) const;

  template <class Function>
  Function extension_function(const char* function) const {
    return reinterpret_cast<Function>(clGetExtensionFunctionAddressForPlatform(platform, function));
  }

  template <class Function>
  Function required_function(const char* function) const {
    const auto found = extension_function<Function>(function);
    if (found == nullptr)
      fail(ZCOPY_ERROR_UNSUPPORTED, "the driver lacks ", function, "; use another route");
    return found;
  }

  cl_device_id id;
  cl_platform_id platform;
  std::string name;
  bool is_cpu;
  size_t base_alignment;  // In bytes.
  size_t cache_line;
  size_t max_allocation;
  // True if a read or write command whose pointer is the buffer's own storage touches no byte.
  // Other drivers copy the bytes onto themselves, which is slow, and crashes on read-only memory.
  bool skips_self_copy;
  zcopy_check_ignore_function ignore_findings;
  std::string extensions;
  cl_device_svm_capabilities svm = 0;
  // Only a hint that the device reaches host memory quickly. It says nothing about copies.
  bool unified_memory;
};

// A function of OpenCL 2.0 or later, or null if the loader lacks it.
void* newer_function(const char* name);
#define ZCOPY_NEWER_FUNCTION(name) reinterpret_cast<decltype(&(name))>(newer_function(#name))

}  // namespace zcopy::core
