#include "driver/selection.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/mutex.hpp"
#include "opencl/handle.hpp"
#include "system/system.hpp"

namespace zcopy::core {
namespace {

std::string normalised(std::string text) {
  for (char& c : text) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  text.erase(0, text.find_first_not_of(" \t\r\n"));
  return text;
}

std::string description(cl_device_id device) {
  auto* platform = info<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  return concat(info_text(clGetDeviceInfo, device, CL_DEVICE_NAME), " (",
                info_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME), ")");
}

bool matches(cl_device_id device, const std::string& wanted) {
  const auto type = info<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE);
  if (wanted == "gpu") return (type & CL_DEVICE_TYPE_GPU) != 0;
  if (wanted == "cpu") return (type & CL_DEVICE_TYPE_CPU) != 0;
  if (wanted == "accelerator") return (type & CL_DEVICE_TYPE_ACCELERATOR) != 0;
  const std::string text = normalised(description(device));
  if (wanted == "pocl") return text.ends_with("(portable computing language)");
  return text.find(wanted) != std::string::npos;
}

cl_device_id find(const std::vector<cl_device_id>& devices, const std::string& wanted) {
  size_t index = 0;
  const char* end = wanted.data() + wanted.size();
  const auto number = std::from_chars(wanted.data(), end, index);
  // Up to two digits are an index; more are a model number, as in "4090".
  if (number.ptr == end && wanted.size() <= 2) {
    return index < devices.size() ? devices[index] : nullptr;
  }
  const auto found = std::ranges::find_if(devices, [&](auto d) { return matches(d, wanted); });
  return found == devices.end() ? nullptr : *found;
}

std::vector<cl_platform_id> list_platforms() {
  cl_uint count = 0;
  const cl_int code = clGetPlatformIDs(0, nullptr, &count);
  if (code != CL_PLATFORM_NOT_FOUND_KHR) check(code, "clGetPlatformIDs");
  if (count == 0) {
    throw Error(ZCOPY_ERROR_NO_DEVICE,
                concat("no OpenCL driver is installed (", opencl_error_name(code),
                       "); install your GPU's driver, or pocl-opencl-icd to run on the CPU"),
                code);
  }
  std::vector<cl_platform_id> platforms(count);
  check(clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs");
  return platforms;
}

}  // namespace

std::vector<cl_device_id> list_devices() {
  load_opencl();
  note_driver_use();
  // PoCL shows no device to a thread that asks while another is still initialising the driver.
  static Mutex<Rank::kMeasuring> first_use;
  const std::scoped_lock lock(first_use);
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : list_platforms()) {
    // One broken driver must not hide the others, so a platform that fails counts as empty.
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
    std::vector<cl_device_id> found(count);
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, found.data(), nullptr) == CL_SUCCESS) {
      devices.insert(devices.end(), found.begin(), found.end());
    }
  }
  if (devices.empty()) {
    fail(ZCOPY_ERROR_NO_DEVICE,
         "the installed OpenCL drivers offer no device; check them with clinfo, or install "
         "pocl-opencl-icd to run on the CPU");
  }
  return devices;
}

cl_device_id select_device(const char* selector) {
  const bool from_environment = selector == nullptr || *selector == '\0';
  if (from_environment) selector = std::getenv("ZCOPY_DEVICE");
  const std::string wanted = normalised(selector != nullptr ? selector : "");
  const std::vector<cl_device_id> devices = list_devices();
  if (cl_device_id device = find(devices, wanted.empty() ? "gpu" : wanted)) return device;
  if (wanted.empty()) return devices.front();

  std::string choices;
  for (size_t i = 0; i < devices.size(); ++i) {
    choices += concat(i > 0 ? ", " : "", i, ": ", description(devices[i]));
  }
  fail(ZCOPY_ERROR_NO_DEVICE, "no OpenCL device matches ", from_environment ? "ZCOPY_DEVICE=" : "",
       "'", selector,
       "'; give the index, the type or a part of the name of one of these: ", choices);
}

}  // namespace zcopy::core
