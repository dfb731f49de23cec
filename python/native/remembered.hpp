// The arrays that one io has been given. Each is registered with zcopy until its user drops it.
#pragma once

#include <unordered_map>

#include "native.hpp"

namespace zcopy::python {

// It is used only with the GIL held, and must not move.
class Remembered {
 public:
  Remembered() = default;
  Remembered(const Remembered&) = delete;

  // NumPy clears an array's weak references before it frees the memory, and refuses to resize an
  // array that has one.
  void add(nb::handle array) {
    if (arrays_.contains(array.ptr()) || arrays_.size() >= kMost) return;
    Py_buffer view;
    if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_ANY_CONTIGUOUS) != 0) return PyErr_Clear();
    const std::span bytes(static_cast<std::byte*>(view.buf), static_cast<size_t>(view.len));
    PyBuffer_Release(&view);
    nb::weakref watch(array, on_death_);
    by_watch_[watch.ptr()] = array.ptr();
    arrays_.emplace(array.ptr(), Entry{std::move(watch), Registration(bytes)});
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

  nb::object on_death_ = nb::cpp_function([this](nb::handle watch) {
    if (const auto node = by_watch_.extract(watch.ptr())) arrays_.erase(node.mapped());
  });
  std::unordered_map<PyObject*, PyObject*> by_watch_;
  std::unordered_map<PyObject*, Entry> arrays_;
};

}  // namespace zcopy::python
