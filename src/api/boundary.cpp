#include "api/boundary.hpp"

#include <array>
#include <cstdio>

namespace zcopy::core {
namespace {

// Plain data: recording needs no memory, and works while a thread or the process is exiting.
struct LastError {
  std::array<char, 1024> message;
  cl_int opencl_code;
};
thread_local LastError last_error{};

}  // namespace

zcopy_status record_failure(const char* function) noexcept {
  const Failure failure = current_failure();
  std::snprintf(last_error.message.data(), last_error.message.size(), "%s: %s", function,
                failure.message);
  last_error.opencl_code = failure.opencl_code;
  return failure.status;
}

void fail_forked() {
  fail(ZCOPY_ERROR_FORKED,
       "this process was forked from one that had already used OpenCL, and drivers do not survive "
       "a fork; fork before the first workspace is made, or exec a new program");
}

void fail_null(const char* name) {
  fail(ZCOPY_ERROR_NULL_POINTER, name,
       " is null; pass a valid one, and check the status of the "
       "call that made it");
}

zcopy_access checked_access(zcopy_access access) {
  if (access < ZCOPY_READ || access > ZCOPY_OVERWRITE) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, static_cast<unsigned>(access),
         " is not an access; pass ZCOPY_READ, ZCOPY_WRITE, ZCOPY_READ_WRITE or ZCOPY_OVERWRITE");
  }
  return access;
}

Events checked_events(cl_uint count, const cl_event* events) {
  if (count == 0) return {};
  const Events list(&required(events, "the event list"), count);
  if (std::ranges::find(list, nullptr) != list.end()) fail_null("an event in the list");
  return list;
}

void check_struct_size(size_t size) {
  constexpr size_t kLargestStruct = 4096;
  if (size < sizeof(size_t) || size > kLargestStruct || size % alignof(size_t) != 0) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "struct_size is ", size,
         "; initialise the struct with its ZCOPY_..._INIT macro");
  }
}

void check_unknown_fields(const void* given, size_t given_size, size_t known_size) {
  const auto* bytes = static_cast<const unsigned char*>(given);
  for (size_t i = known_size; i < given_size; ++i) {
    if (bytes[i] != 0) {
      fail(ZCOPY_ERROR_UNSUPPORTED, "the options set a field that zcopy ", zcopy_version(),
           " does not have; install the version that the program was built with");
    }
  }
}

}  // namespace zcopy::core

zcopy_status zcopy_fail(zcopy_status status, const char* message) {
  // Through a copy, since the message may be the last error itself.
  zcopy::core::LastError error{};
  std::snprintf(error.message.data(), error.message.size(), "%s",
                message != nullptr ? message : "");
  zcopy::core::last_error = error;
  return status;
}

void zcopy_set_log_callback(zcopy_log_callback callback, void* user_data) {
  zcopy::core::set_log_callback(callback, user_data);
}

const char* zcopy_last_error(void) { return zcopy::core::last_error.message.data(); }

cl_int zcopy_last_opencl_error(void) { return zcopy::core::last_error.opencl_code; }
