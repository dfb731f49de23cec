// What all parts of zcopy._native share. The module only carries the C API across; the package's
// Python files are the interface.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <functional>
#include <span>
#include <zcopy/zcopy.hpp>

#include "gil.hpp"

namespace zcopy::python {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<GilReleased>;

template <class Call>
auto without_gil(Call call) {
  const GilReleased unlocked;
  return call();
}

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

inline Event retained(cl_event event) {
  if (event != nullptr) clRetainEvent(event);
  return Event(event);
}

// The text of a name, which lasts as long as the object. It throws if C would see another name.
const char* name_of(nb::handle name);

// A message of the library's may have been cut inside a character, or may quote a path.
nb::object text_of(const char* message);
nb::tuple tuple_of(const Placement& placement);

bool has_quirk(const Workspace& workspace, std::string_view name);

// A zcopy.Error.
nb::object python_error_of(const Error& error);

// Has the interpreter call `action` soon, unless it is exiting. Any thread may call this, with or
// without the GIL and also inside a driver's callback.
void call_soon(std::function<void()> action);
// The interpreter does so only on its main thread. This does it now.
void make_pending_calls() noexcept;

// The bytes of a contiguous NumPy array, which stay where they are while the array is referenced.
std::span<std::byte> bytes_of(nb::handle array);

// The address of any NumPy array's first element.
std::byte* first_element(nb::handle array);

// Keeps a NumPy array, and keeps the array that owns its memory from being resized.
nb::object hold_of(nb::handle array);

// A NumPy array of bytes that keeps `owner` alive.
nb::object array_over(void* data, size_t bytes, bool writable, nb::handle owner);

// Lets the collector see what T refers to. T has references(), a list of its Python objects, and
// clear(), which drops them after whatever still uses their memory.
template <class T>
nb::type_slots collectable() {
  const traverseproc traverse = [](PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self)) return 0;
    for (const nb::handle object : nb::inst_ptr<T>(self)->references()) Py_VISIT(object.ptr());
    return 0;
  };
  const inquiry clear = [](PyObject* self) {
    if (nb::inst_ready(self)) nb::inst_ptr<T>(self)->clear();
    return 0;
  };
  static const std::array<PyType_Slot, 3> slots{
      {{Py_tp_traverse, reinterpret_cast<void*>(traverse)},
       {Py_tp_clear, reinterpret_cast<void*>(clear)},
       {0, nullptr}}};
  return slots.data();
}

void define_allocator(nb::module_& module);
void define_arrays(nb::module_& module);
void define_buffer(nb::module_& module);
void define_dlpack(nb::module_& module);
void define_frame(nb::module_& module);
void define_frame_map(nb::module_& module);
void define_io(nb::module_& module);
void define_map(nb::module_& module);
void define_pending_calls(nb::module_& module);
void define_lasting(nb::module_& module);
void define_ring(nb::module_& module);
void define_run(nb::module_& module);
void define_streams(nb::module_& module);
void define_tune(nb::module_& module);
void define_waiting(nb::module_& module);
void define_weights(nb::module_& module);
void define_workspace(nb::module_& module);

}  // namespace zcopy::python
