// Errors, events and aligned host memory for the C++ API.
#ifndef ZCOPY_CPP_BASE_HPP
#define ZCOPY_CPP_BASE_HPP

#include <zcopy/zcopy.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace zcopy {

// Every failure of the C++ API, whose text names the cause and the fix. Its symbol is visible, so
// that libc++ knows it for one type in every shared library.
class
#if defined(__GNUC__) && !defined(_WIN32)
    __attribute__((visibility("default")))
#endif
    Error : public std::runtime_error {
 public:
  Error(zcopy_status status, const std::string& message, cl_int opencl_error = CL_SUCCESS)
      : std::runtime_error(message), status_(status), opencl_error_(opencl_error) {}

  zcopy_status status() const noexcept { return status_; }
  cl_int opencl_error() const noexcept { return opencl_error_; }

 private:
  zcopy_status status_;
  cl_int opencl_error_;
};

// Throws the result of a C call if it is a failure.
inline void check(zcopy_status status) {
  if (status != ZCOPY_OK) throw Error(status, zcopy_last_error(), zcopy_last_opencl_error());
}

namespace detail {

// For destructors, which have nobody to tell of a failure.
inline void ignore(zcopy_status /*status*/) noexcept {}

// Inside a catch block, for a callback that must return a status.
inline zcopy_status fail_with_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return zcopy_fail(error.status(), error.what());
  } catch (const std::exception& error) {
    return zcopy_fail(ZCOPY_ERROR_COMMAND_FAILED, error.what());
  } catch (...) {
    return zcopy_fail(ZCOPY_ERROR_COMMAND_FAILED, "the callback threw an exception");
  }
}

// The base of every type that owns a C handle.
template <class T, auto Release>
class Owner {
 public:
  T* get() const noexcept { return handle_.get(); }
  explicit operator bool() const noexcept { return handle_ != nullptr; }
  // Gives up ownership, for handing the object to C code.
  T* detach() noexcept { return handle_.release(); }

 protected:
  Owner() = default;
  explicit Owner(T* owned) noexcept : handle_(owned) {}

 private:
  struct Deleter {
    void operator()(T* handle) const noexcept { Release(handle); }
  };
  std::unique_ptr<T, Deleter> handle_;
};

// Calls a C function whose last argument receives its result.
template <class Result, class Function, class... Arguments>
Result result_of(Function function, Arguments... arguments) {
  Result result{};
  check(function(arguments..., &result));
  return result;
}

template <class Array>
using Element = std::remove_pointer_t<decltype(std::data(std::declval<Array&>()))>;

template <class Array, class = void>
inline constexpr bool is_span = false;
template <class Array>
inline constexpr bool is_span<Array, std::void_t<typename Array::element_type>> = true;

// `Array` is as deduced from a forwarding reference.
template <class Array>
size_t bytes_of(const std::remove_reference_t<Array>& array) {
  static_assert(std::is_lvalue_reference_v<Array> || is_span<Array>,
                "zcopy keeps the array's address, so it must not be a temporary");
  static_assert(std::is_trivially_copyable_v<Element<Array>>, "a kernel sees only plain bytes");
  return std::size(array) * sizeof(Element<Array>);
}

}  // namespace detail

// Owns one reference to a cl_event.
class Event : public detail::Owner<_cl_event, clReleaseEvent> {
 public:
  Event() = default;
  explicit Event(cl_event owned) noexcept : Owner(owned) {}

  void wait() const {
    cl_event event = get();
    if (event == nullptr) return;
    const cl_int code = clWaitForEvents(1, &event);
    cl_int status = code;
    clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    if (status >= 0) status = code;
    if (status < 0) {
      throw Error(ZCOPY_ERROR_COMMAND_FAILED,
                  std::string("a kernel or another command failed with ") +
                      zcopy_opencl_error_name(status) + "; mend it and run again",
                  status);
    }
  }
};

// A borrowed list of events, for use as an argument: {a, b}, a vector, or one Event.
class Events {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Events() = default;
  Events(std::initializer_list<cl_event> events) : Events(events.begin(), events.size()) {}
  Events(const std::vector<cl_event>& events) : Events(events.data(), events.size()) {}
  Events(const Event& event) : one_(event.get()), count_(event ? 1 : 0) {}
  // NOLINTEND(google-explicit-constructor)
  Events(const cl_event* events, size_t count)
      : many_(events), count_(static_cast<cl_uint>(count)) {}

  cl_uint size() const noexcept { return count_; }
  const cl_event* data() const noexcept { return one_ != nullptr ? &one_ : many_; }

 private:
  cl_event one_ = nullptr;
  const cl_event* many_ = nullptr;
  cl_uint count_ = 0;
};

// A standard allocator over zcopy_host_allocate.
template <class T>
struct HostAllocator {
  using value_type = T;

  HostAllocator() = default;
  template <class U>
  // NOLINTNEXTLINE(google-explicit-constructor)
  HostAllocator(const HostAllocator<U>& /*other*/) noexcept {}

  T* allocate(size_t count) {
    void* block = nullptr;
    if (count > SIZE_MAX / sizeof(T) ||
        zcopy_host_allocate(count * sizeof(T), &block) != ZCOPY_OK) {
      throw std::bad_alloc();
    }
    return static_cast<T*>(block);
  }
  void deallocate(T* block, size_t /*count*/) noexcept { zcopy_host_free(block); }

  friend bool operator==(HostAllocator /*a*/, HostAllocator /*b*/) noexcept { return true; }
  friend bool operator!=(HostAllocator /*a*/, HostAllocator /*b*/) noexcept { return false; }
};

// A vector that is aligned for any driver that can work in place.
template <class T>
using HostVector = std::vector<T, HostAllocator<T>>;

}  // namespace zcopy

#endif
