// Counted references to OpenCL objects, and typed info queries.
//
// The Khronos C++ bindings are not used inside the library: they add static constructors that call
// OpenCL, and in a static build their inline functions would clash with those of a program that
// configures the bindings differently.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "opencl/loader.hpp"

namespace zcopy::core {

template <class T, auto& Retain, auto& Release>
class Handle {
 public:
  Handle() = default;
  explicit Handle(T owned) : raw_(owned) {}
  Handle(const Handle& other) : raw_(other.raw_) {
    if (raw_) check(Retain(raw_), "retaining an OpenCL object");
  }
  Handle(Handle&& other) noexcept : raw_(other.detach()) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~Handle() {
    if (raw_) Release(raw_);
  }

  static Handle retain(T borrowed) {
    check(Retain(borrowed), "retaining an OpenCL object");
    return Handle(borrowed);
  }

  T get() const { return raw_; }
  explicit operator bool() const { return raw_ != nullptr; }
  T detach() { return std::exchange(raw_, nullptr); }
  // Drops the present object, and gives the place for a call to store a new one.
  T* out() {
    *this = Handle();
    return &raw_;
  }

 private:
  T raw_ = nullptr;
};

using Context = Handle<cl_context, clRetainContext, clReleaseContext>;
using QueueHandle = Handle<cl_command_queue, clRetainCommandQueue, clReleaseCommandQueue>;
using Mem = Handle<cl_mem, clRetainMemObject, clReleaseMemObject>;
using Event = Handle<cl_event, clRetainEvent, clReleaseEvent>;
using Program = Handle<cl_program, clRetainProgram, clReleaseProgram>;
using Kernel = Handle<cl_kernel, clRetainKernel, clReleaseKernel>;

// Calls an OpenCL function whose last argument receives its status, and that returns a pointer.
template <class Function, class... Arguments>
auto checked(const char* call, Function function, Arguments... arguments) {
  cl_int code = CL_SUCCESS;
  auto result = function(arguments..., &code);
  check(code, call);
  if (result == nullptr) fail_promise(concat(call, " gave null and no error"));
  return result;
}

template <class Value, class Getter, class Object>
Value info(Getter getter, Object object, cl_uint name) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers.
  check(getter(object, name, sizeof(Value), &value, nullptr), "an OpenCL info query");
  return value;
}

template <class Element, class Getter, class Object>
std::vector<Element> info_list(Getter getter, Object object, cl_uint name) {
  size_t bytes = 0;
  check(getter(object, name, 0, nullptr, &bytes), "an OpenCL info query");
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers.
  std::vector<Element> list(bytes / sizeof(Element));
  if (bytes > 0) check(getter(object, name, bytes, list.data(), nullptr), "an OpenCL info query");
  return list;
}

template <class Getter, class Object>
std::string info_text(Getter getter, Object object, cl_uint name) {
  std::vector<char> text = info_list<char>(getter, object, name);
  text.push_back('\0');
  return text.data();
}

}  // namespace zcopy::core
