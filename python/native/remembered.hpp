// The arrays that one io has been given. Each is registered with zcopy until its user drops it.
#pragma once

#include <unordered_map>

#include "native.hpp"

namespace zcopy::python {

// It is used only with the GIL held.
class Remembered : public std::enable_shared_from_this<Remembered> {
 public:
  // NumPy clears an array's weak references before it frees the memory, and refuses to resize an
  // array that has one.
  void add(nb::handle array) {
    if (arrays_.contains(array.ptr()) || arrays_.size() >= kMost) return;
    Py_buffer view;
    if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_ANY_CONTIGUOUS) != 0) return PyErr_Clear();
    const std::span bytes(static_cast<std::byte*>(view.buf), static_cast<size_t>(view.len));
    PyBuffer_Release(&view);
    // Another io's callback for the same array lets other threads run, which may destroy this.
    if (!on_death_) {
      on_death_ = nb::cpp_function([weak = weak_from_this()](nb::handle dead) {
        if (const auto self = weak.lock()) self->forget(dead);
      });
    }
    nb::weakref watch(array, on_death_);
    by_watch_[watch.ptr()] = array.ptr();
    arrays_.emplace(array.ptr(), Entry{std::move(watch), Registration(bytes)});
  }

  bool has(nb::handle array) const { return arrays_.contains(array.ptr()); }

  void remove(nb::handle array) {
    const auto found = arrays_.find(array.ptr());
    if (found != arrays_.end()) forget(found->second.watch.ptr());
  }

  void clear() {
    arrays_.clear();
    by_watch_.clear();
  }

 private:
  static constexpr size_t kMost = 1024;

  struct Entry {
    nb::weakref watch;
    Registration registration;
  };

  void forget(nb::handle watch) {
    const auto key = by_watch_.extract(watch.ptr());
    if (!key) return;
    Registration last = std::move(arrays_.extract(key.mapped()).mapped().registration);
    const nb::gil_scoped_release unlocked;
    const Registration ending = std::move(last);
  }

  nb::object on_death_;
  std::unordered_map<PyObject*, PyObject*> by_watch_;
  std::unordered_map<PyObject*, Entry> arrays_;
};

}  // namespace zcopy::python
