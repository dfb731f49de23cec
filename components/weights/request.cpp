#include "weights/request.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "weights/message.hpp"

namespace zcopy::weights {
namespace {

constexpr size_t kMostKeyBytes = 4096;

// An older program's struct is widened with zeros. A newer one's may have only zeros past ours.
zcopy_weights_options widened(const zcopy_weights_options* given) {
  zcopy_weights_options options{};
  if (given == nullptr) return options;
  const size_t size = given->struct_size;
  if (size < sizeof(size_t) || size > 4096 || size % alignof(size_t) != 0) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "struct_size is ", size,
         "; initialise the struct with ZCOPY_WEIGHTS_OPTIONS_INIT");
  }
  const size_t known = std::min(size, sizeof options);
  const std::span unknown(reinterpret_cast<const char*>(given) + known, size - known);
  if (std::ranges::count(unknown, 0) != std::ssize(unknown)) {
    fail(ZCOPY_ERROR_UNSUPPORTED, "the options set a field that zcopy ", zcopy_version(),
         " does not have; install the version that the program was built with");
  }
  std::memcpy(&options, given, known);
  return options;
}

zcopy_weights_options checked_options(const zcopy_weights_options* given) {
  const zcopy_weights_options options = widened(given);
  if (options.kernel_alignment != 0 && !std::has_single_bit(options.kernel_alignment)) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "kernel_alignment is ", options.kernel_alignment,
         "; give a power of two");
  }
  const bool on_host = options.prepare_on_host != nullptr;
  const bool on_device = options.prepare_on_device != nullptr;
  const bool has_key = options.layout_key != nullptr && options.layout_key[0] != '\0';
  if (on_host && on_device)
    fail(ZCOPY_ERROR_INVALID_ARGUMENT,
         "prepare_on_host and prepare_on_device are both set; set one");
  if ((on_host || on_device) && !has_key) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT,
         "a function that prepares needs a layout_key; name the layout and its version");
  }
  if (!on_host && !on_device && (has_key || options.prepared_bytes != nullptr)) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT,
         "layout_key or prepared_bytes is set, and nothing prepares; set prepare_on_host or "
         "prepare_on_device too");
  }
  if (has_key && std::strlen(options.layout_key) > kMostKeyBytes) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "layout_key has more than ", kMostKeyBytes,
         " bytes; give a hash of it");
  }
  if (options.cache_folder != nullptr && options.cache_folder[0] == '\0')
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "cache_folder is empty; name one, or set use_cache alone");
  return options;
}

template <class T>
T device_number(cl_device_id device, cl_device_info name) {
  T value{};
  check_opencl(clGetDeviceInfo(device, name, sizeof value, &value, nullptr), "clGetDeviceInfo");
  return value;
}

uint64_t view_alignment_of(cl_context context) {
  size_t bytes = 0;
  check_opencl(clGetContextInfo(context, CL_CONTEXT_DEVICES, 0, nullptr, &bytes),
               "clGetContextInfo");
  std::vector<cl_device_id> all(bytes / sizeof(cl_device_id));
  check_opencl(clGetContextInfo(context, CL_CONTEXT_DEVICES, bytes, all.data(), nullptr),
               "clGetContextInfo");
  cl_uint bits = 8;
  for (cl_device_id device : all)
    bits = std::max(bits, device_number<cl_uint>(device, CL_DEVICE_MEM_BASE_ADDR_ALIGN));
  return bits / 8;
}

// A 32-bit process would find no room for a larger mapping.
uint64_t most_buffer_bytes_of(cl_device_id device) {
  return std::min<uint64_t>(device_number<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                            SIZE_MAX / 4);
}

}  // namespace

Request::Request(zcopy_workspace* borrowed, const zcopy_weights_options* given)
    : options(checked_options(given)),
      view_alignment(view_alignment_of(zcopy_workspace_context(borrowed))),
      most_buffer_bytes(most_buffer_bytes_of(zcopy_workspace_device(borrowed))),
      workspace(borrowed) {}

void check_callback(zcopy_status status, const std::string& doing) {
  if (status != ZCOPY_OK) throw CallbackFailure{status, doing + ": " + zcopy_last_error()};
}

void check_opencl(cl_int code, const char* function) {
  if (code == CL_SUCCESS) return;
  throw Error(ZCOPY_ERROR_OPENCL,
              concat(function, " failed with ", zcopy_opencl_error_name(code),
                     "; check that the device has memory left"),
              code);
}

Progress::Progress(const Request& request, const char* stage, uint64_t all_bytes)
    : options_(request.options), stage_(stage), all_bytes_(all_bytes) {
  report();
}

void Progress::reach(uint64_t done_bytes) {
  done_bytes_ = done_bytes;
  if (done_bytes_ == all_bytes_ || done_bytes_ - reported_bytes_ > all_bytes_ / 1000) report();
}

void Progress::report() {
  if (options_.progress == nullptr || all_bytes_ == 0) return;
  reported_bytes_ = done_bytes_;
  check_callback(options_.progress(stage_, done_bytes_, all_bytes_, options_.user_data),
                 "the progress callback stopped the load");
}

}  // namespace zcopy::weights
