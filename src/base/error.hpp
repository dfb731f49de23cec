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

// For clean-up that must go on after a step fails: runs each step, and keeps the first failure.
class FirstFailure {
 public:
  template <class Step>
  void attempt(Step&& step) noexcept {
    try {
      step();
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
  }
  explicit operator bool() const { return failure_ != nullptr; }
  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::exception_ptr failure_;
};

// For destructors, and for clean-up under a failure that is already on its way to the caller.
template <class Step>
void ignoring_failure(Step&& step) noexcept {
  FirstFailure().attempt(step);
}

}  // namespace zcopy::core
