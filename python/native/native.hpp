// What the parts of zcopy._native share. The module only carries the C API across; the package's
// Python files are the interface.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <list>
#include <span>
#include <thread>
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

// The address of any NumPy array's first element.
std::byte* first_element(nb::handle array);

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

  explicit operator bool() const { return static_cast<bool>(object_); }

  Object& get() {
    if (!object_) throw Error(ZCOPY_ERROR_RELEASED, "it has been released; make a new one");
    return object_;
  }

  // The same, unless another thread is inside a call on it.
  Object& alone() {
    if (calls_ > 0 && called_back_ != std::this_thread::get_id()) {
      throw Error(ZCOPY_ERROR_WRONG_OWNER,
                  "another thread is using it; wait for that thread, or give each its own");
    }
    return get();
  }

  // The same, unless any thread is.
  Object& unused() {
    if (called_back_ == std::this_thread::get_id())
      throw Error(ZCOPY_ERROR_IN_RUN, "it is calling your function; release it afterwards");
    return alone();
  }

  // While it lives, this thread may use the object from inside its own call on it.
  class CalledBack {
   public:
    explicit CalledBack(Shared& shared) : shared_(shared) {
      shared_.called_back_ = std::this_thread::get_id();
    }
    CalledBack(const CalledBack&) = delete;
    ~CalledBack() { shared_.called_back_ = {}; }

   private:
    Shared& shared_;
  };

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
    Object last = std::move(unused());
    const nb::gil_scoped_release unlocked;
    call(std::move(last));
  }

 private:
  Object object_;
  int calls_ = 0;
  std::thread::id called_back_;
};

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

// A zcopy.Error.
nb::object python_error_of(const Error& error);

// A pyopencl.Buffer or Image for the handle, or None for null.
nb::object pyopencl_object_of(cl_mem mem);
// Takes the handle from such an object. From then on, every use of the object raises.
void expire(nb::handle object) noexcept;

// What a buffer shares with its views.
struct Family {
  // A PyOpenCL object that is in a user's hands, and the buffer whose handle it has.
  struct Loan {
    PyObject* object;
    const zcopy_buffer* of;
  };

  // Null means every buffer's.
  void expire_loans(const zcopy_buffer* of) noexcept;

  // The bytes of an open map, and the copy of them that its array has.
  struct Copy {
    std::span<std::byte> mapped;
    std::byte* bytes;
    nb::object owner;
  };

  std::list<Loan> loans;
  std::list<Copy> copies;
  int arrays = 0;  // Over the memory itself, from maps that may have ended.
  int open_maps = 0;
};

struct PyBuffer {
  PyBuffer(nb::handle kept, Buffer made, bool written_back)
      : owner(nb::borrow(kept)), buffer(std::move(made)), writes_back(written_back) {}
  PyBuffer(PyBuffer&&) noexcept = default;
  ~PyBuffer() { clear(); }

  std::array<nb::handle, 1> references() const { return {owner}; }
  void clear() noexcept;
  void release();

  nb::object owner;  // Of the memory, or a view's parent.
  Shared<Buffer> buffer;
  bool writes_back;  // To its user's array, when it is dropped.
  bool is_view = false;
  std::shared_ptr<Family> family = std::make_shared<Family>();
};

Shared<Io>& io_of(nb::handle io);
// The PyOpenCL objects of its open run, and their end.
std::vector<nb::object>& loans_of(nb::handle io);
void end_loans(std::vector<nb::object>& loans) noexcept;

void define_allocator(nb::module_& module);
void define_arrays(nb::module_& module);
void define_buffer(nb::module_& module);
void define_io(nb::module_& module);
void define_loans(nb::module_& module);
void define_map(nb::module_& module);
void define_run(nb::module_& module);
void define_streams(nb::module_& module);
void define_tune(nb::module_& module);

}  // namespace zcopy::python
