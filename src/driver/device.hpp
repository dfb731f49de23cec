// The facts about a device that zcopy's choices rest on.
#pragma once

#include <zcopy/check.h>

#include <set>

#include "driver/quirks.hpp"
#include "opencl/handle.hpp"

namespace zcopy::core {

struct Device {
  Device(cl_device_id device, const char* quirk_switches);

  bool has(Quirk quirk) const { return quirks[static_cast<size_t>(quirk)]; }
  bool has_extension(std::string_view extension) const;
  // For cl_khr_external_memory.
  bool imports(cl_uint handle_type, std::string_view extension) const;
  // Throws if one buffer cannot have that many bytes.
  void check_size(size_t bytes) const;

  template <class Function>
  Function function(const char* function_name) const {
    void* found = clGetExtensionFunctionAddressForPlatform(platform, function_name);
    if (found == nullptr)
      fail(ZCOPY_ERROR_UNSUPPORTED, "the driver lacks ", function_name, "; use another route");
    return reinterpret_cast<Function>(found);
  }

  // Under `zcopy check`, stops those kinds of finding being reported for the object.
  void tell_checker(cl_mem mem, cl_uint kinds) const {
    if (is_checked()) ignore_findings(mem, kinds);
  }
  // The same, to say how many bytes of an argument that was just set are the buffer's.
  void tell_checker(cl_kernel kernel, cl_uint index, size_t bytes) const {
    if (name_argument != nullptr) name_argument(kernel, index, nullptr, 0, bytes);
  }
  // Under `zcopy advise`, says that the object's hand-overs move no byte.
  void tell_adviser_in_place(cl_mem mem) const {
    if (note_in_place != nullptr && mem != nullptr) note_in_place(mem);
  }
  bool is_checked() const { return ignore_findings != nullptr; }

  cl_device_id id;
  cl_platform_id platform;
  std::string name;
  std::string platform_name;
  std::set<std::string, std::less<>> extensions;
  long major_version;  // Of the driver.
  bool is_cpu;
  // Kernels reach host memory over a bus, as on a discrete GPU. It says nothing about copies.
  bool is_across_bus;
  size_t base_alignment;  // In bytes.
  size_t cache_line;      // The larger of the host's and the device's.
  size_t max_allocation;
  cl_device_svm_capabilities svm = 0;
  std::vector<cl_uint> import_types;
  zcopy_check_ignore_function ignore_findings;
  zcopy_check_name_argument_function name_argument;
  zcopy_check_measuring_function note_measuring;
  zcopy_check_in_place_function note_in_place;
  std::bitset<32> quirks;
};

// While it lives, `zcopy advise` leaves this thread's commands out of its report.
class OwnMeasurement {
 public:
  explicit OwnMeasurement(const Device& device) : note_(device.note_measuring) {
    if (note_ != nullptr) note_(CL_TRUE);
  }
  OwnMeasurement(const OwnMeasurement&) = delete;
  OwnMeasurement& operator=(const OwnMeasurement&) = delete;
  ~OwnMeasurement() {
    if (note_ != nullptr) note_(CL_FALSE);
  }

 private:
  zcopy_check_measuring_function note_;
};

}  // namespace zcopy::core
