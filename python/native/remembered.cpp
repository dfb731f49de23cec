#include "remembered.hpp"

#include "numpy.hpp"

namespace zcopy::python {
namespace {

// An object that keeps the memory of an array which is being destroyed. If that owns its memory, it
// is made to borrow it from a new base, which frees it as NumPy would have.
nb::object heir_of(PyArrayObject* dying) {
  if (!PyArray_CHKFLAGS(dying, NPY_ARRAY_OWNDATA)) return nb::borrow(PyArray_BASE(dying));
  struct Memory {
    nb::object handler;
    void* data;
    size_t bytes;
  };
  const nb::capsule heir(new Memory{nb::borrow(PyArray_HANDLER(dying)), PyArray_DATA(dying),
                                    static_cast<size_t>(PyArray_NBYTES(dying))},
                         [](void* given) noexcept {
                           const std::unique_ptr<Memory> memory(static_cast<Memory*>(given));
                           if (!memory->handler) return std::free(memory->data);
                           const auto* handler = static_cast<PyDataMem_Handler*>(
                               PyCapsule_GetPointer(memory->handler.ptr(), "mem_handler"));
                           handler->allocator.free(handler->allocator.ctx, memory->data,
                                                   memory->bytes);
                         });
  PyArray_CLEARFLAGS(dying, NPY_ARRAY_OWNDATA);
  if (PyArray_SetBaseObject(dying, heir.inc_ref().ptr()) != 0) PyErr_Clear();
  return nb::borrow(heir);
}

}  // namespace

// NumPy clears an array's weak references before it frees the memory, and refuses to resize an
// array that has one.
void Remembered::add(nb::handle array) {
  constexpr size_t kMost = 1024;
  if (arrays_.contains(array.ptr()) || arrays_.size() >= kMost) return;
  auto* facts = reinterpret_cast<PyArrayObject*>(array.ptr());
  if (!PyArray_ISONESEGMENT(facts)) return;
  // Another io's callback for the same array lets other threads run, which may destroy this.
  if (!on_death_) {
    on_death_ = nb::cpp_function([weak = weak_from_this()](nb::handle dead) {
      const auto self = weak.lock();
      if (!self) return;
      const auto found = self->by_watch_.find(dead.ptr());
      if (found != self->by_watch_.end()) self->remove(found->second);
    });
  }
  const auto bytes = static_cast<size_t>(PyArray_NBYTES(facts));
  Entry made{nb::weakref(array, on_death_), bytes,
             std::make_unique<Registration>(PyArray_DATA(facts), bytes)};
  by_watch_[made.watch.ptr()] = array.ptr();
  Entry& entry = arrays_.emplace(array.ptr(), std::move(made)).first->second;
  entry.position = all_entries().emplace(to_int(PyArray_DATA(facts)), &entry);
}

Remembered::ByAddress& Remembered::all_entries() {
  // Arrays may be freed after this library's static objects.
  static ByAddress& entries = *new ByAddress;
  return entries;
}

// Arrays that own their memory do not overlap, so only the nearest can have the address.
Loans* Remembered::loans_at(const void* address) {
  const auto next = all_entries().upper_bound(to_int(address));
  if (next == all_entries().begin()) return nullptr;
  const auto& [first, entry] = *std::prev(next);
  return to_int(address) - first < entry->bytes ? &entry->loans : nullptr;
}

void Remembered::remove(PyObject* array) noexcept {
  auto node = arrays_.extract(array);
  if (!node) return;
  Entry& entry = node.mapped();
  by_watch_.erase(entry.watch.ptr());
  all_entries().erase(entry.position);
  // Another thread may drop the array while this one has no GIL.
  const nb::object memory =
      Py_REFCNT(array) > 0 ? nb::borrow(array) : heir_of(reinterpret_cast<PyArrayObject*>(array));
  without_gil([&] { entry.registration.reset(); });
  entry.loans.end(memory);
}

void Remembered::clear() noexcept {
  while (!arrays_.empty()) remove(arrays_.begin()->first);
}

void define_remembered(nb::module_& module) {
  struct Owner {
    std::shared_ptr<Remembered> arrays = std::make_shared<Remembered>();
  };
  nb::class_<Owner>(module, "Remembered")
      .def(nb::init())
      .def("add", [](Owner& self, nb::handle array) { self.arrays->add(array); })
      .def("remove", [](Owner& self, nb::handle array) { self.arrays->remove(array.ptr()); });
}

}  // namespace zcopy::python
