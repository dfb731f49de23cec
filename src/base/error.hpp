// The exception that carries a failure to the C boundary.
#pragma once

#include <zcopy/base.h>
// After base.h, which chooses the OpenCL version.
#include <CL/cl_ext.h>

#include <concepts>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>

namespace zcopy::core {

class Error : public std::runtime_error {
 public:
  Error(zcopy_status status, const std::string& message, cl_int opencl_code = CL_SUCCESS)
      : std::runtime_error(message), status_(status), opencl_code_(opencl_code) {}

  zcopy_status status() const { return status_; }
  cl_int opencl_code() const { return opencl_code_; }

 private:
  zcopy_status status_;
  cl_int opencl_code_;
};

inline void append(std::string& text, std::string_view part) { text += part; }
inline void append(std::string& text, const char* part) { text += part; }
void append(std::string& text, const void* address);
void append(std::string& text, std::integral auto number) { text += std::to_string(number); }

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(zcopy_status status, const Parts&... parts) {
  throw Error(status, concat(parts...));
}

// What NVIDIA's driver returns from every call once a kernel has crashed.
constexpr cl_int kNvidiaKernelCrashed = -9999;

const char* opencl_error_name(cl_int code);
[[noreturn]] void fail_call(cl_int code, const char* call);
[[noreturn]] void fail_command(cl_int execution_status);
// For a driver that does not do what OpenCL promises.
[[noreturn]] void fail_promise(std::string_view what);

inline void check(cl_int code, const char* call) {
  if (code != CL_SUCCESS) fail_call(code, call);
}

// The exception in flight, as a caller would hear of it. The message lasts while that is handled.
struct Failure {
  zcopy_status status;
  const char* message;
  cl_int opencl_code = CL_SUCCESS;
};
Failure current_failure() noexcept;

void set_log_callback(zcopy_log_callback callback, void* user_data) noexcept;
// Gives the exception in flight to the user's log callback. `doing` completes "while ...".
void log_failure(const char* doing) noexcept;

// For a step whose failure no caller can be told of: in a destructor, on a thread of zcopy's, under
// another failure, or where there is a slower way to go on.
template <class Step>
void logging_failure(const char* doing, Step&& step) noexcept {
  try {
    step();
  } catch (...) {
    log_failure(doing);
  }
}

// For work that must go on after a step fails. It keeps the first failure, and logs the others.
class FirstFailure {
 public:
  template <class Step>
  void attempt(Step&& step) noexcept {
    try {
      step();
    } catch (...) {
      if (failure_) return log_failure("going on after an earlier failure");
      failure_ = std::current_exception();
    }
  }
  explicit operator bool() const { return failure_ != nullptr; }
  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::exception_ptr failure_;
};

}  // namespace zcopy::core
