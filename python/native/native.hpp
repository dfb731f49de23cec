// What the parts of zcopy._native share. The module only carries the C API across; the package's
// Python files are the interface.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <span>
#include <zcopy/zcopy.hpp>

namespace zcopy::python {

namespace nb = nanobind;

// OpenCL's handles cross as integers, as PyOpenCL's int_ptr does.
inline uintptr_t to_int(const void* handle) { return reinterpret_cast<uintptr_t>(handle); }

template <class Handle>
Handle from_int(uintptr_t value) {
  return reinterpret_cast<Handle>(value);  // NOLINT(performance-no-int-to-ptr)
}

inline std::vector<cl_event> events_from(const std::vector<uintptr_t>& values) {
  std::vector<cl_event> events;
  events.reserve(values.size());
  for (const uintptr_t value : values) events.push_back(from_int<cl_event>(value));
  return events;
}

// The bytes of a contiguous NumPy array, which stay where they are while the array is referenced.
std::span<std::byte> bytes_of(nb::handle array);

// A NumPy array of bytes that keeps `owner` alive.
nb::object array_over(void* data, size_t bytes, bool writable, nb::handle owner);

// Owns a zcopy object on which threads wait without the GIL, and keeps it from being released under
// them. Its members are used only with the GIL held.
template <class Object>
class Shared {
 public:
  explicit Shared(Object object) : object_(std::move(object)) {}
  Shared(Shared&&) noexcept = default;
  ~Shared() {
    if (!object_) return;
    const nb::gil_scoped_release unlocked;
    const Object last = std::move(object_);
  }

  Object& get() {
    if (!object_) throw Error(ZCOPY_ERROR_RELEASED, "it has been released; make a new one");
    return object_;
  }

  // The same, unless another thread is inside a call on it.
  Object& alone() {
    if (calls_ > 0) {
      throw Error(ZCOPY_ERROR_WRONG_OWNER,
                  "another thread is using it; wait for that thread, or give each its own");
    }
    return get();
  }

  // Counts as a call on the object for as long as it lives.
  class Use {
   public:
    explicit Use(Shared& shared) : shared_(shared) { ++shared_.calls_; }
    Use(const Use&) = delete;
    ~Use() { --shared_.calls_; }

   private:
    Shared& shared_;
  };

  template <class Call>
  auto without_gil(Call call) {
    Object& object = get();
    const Use use(*this);
    const nb::gil_scoped_release unlocked;
    return call(object);
  }

  template <class Call>
  auto alone_without_gil(Call call) {
    alone();
    return without_gil(call);
  }

  // Takes the object out and hands it to `call`. Doing so twice is harmless.
  template <class Call>
  void release(Call call) {
    if (!object_) return;
    Object last = std::move(alone());
    const nb::gil_scoped_release unlocked;
    call(std::move(last));
  }

 private:
  Object object_;
  int calls_ = 0;
};

struct PyBuffer {
  nb::object owner;  // Of the memory. It comes first, so that it goes last.
  Shared<Buffer> buffer;
};

void define_arrays(nb::module_& module);
void define_buffer(nb::module_& module);
void define_io(nb::module_& module);

}  // namespace zcopy::python
