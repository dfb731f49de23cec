// Between NumPy arrays and addresses.
#include "numpy.hpp"

namespace zcopy::python {
namespace {

// The same elements, in an array whose base is `kept`, which must keep their memory.
nb::object array_keeping(nb::handle given, nb::handle kept) {
  auto* array = reinterpret_cast<PyArrayObject*>(given.ptr());
  PyArray_Descr* type = PyArray_DESCR(array);
  Py_INCREF(reinterpret_cast<PyObject*>(type));
  return array_of(type, {PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))},
                  PyArray_STRIDES(array), PyArray_DATA(array), PyArray_ISWRITEABLE(array), kept);
}

}  // namespace

std::span<std::byte> bytes_of(nb::handle array) {
  auto* facts = reinterpret_cast<PyArrayObject*>(array.ptr());
  return {first_element(array), static_cast<size_t>(PyArray_NBYTES(facts))};
}

std::byte* first_element(nb::handle array) {
  if (!PyArray_Check(array.ptr())) throw nb::type_error("expected a NumPy array");
  return static_cast<std::byte*>(PyArray_DATA(reinterpret_cast<PyArrayObject*>(array.ptr())));
}

nb::object array_of(PyArray_Descr* type, std::span<const npy_intp> shape, const npy_intp* strides,
                    void* data, bool writable, nb::handle owner) {
  // Given no address, NumPy would allocate. Only an empty array has none.
  static std::byte nothing;
  nb::object array = nb::steal(PyArray_NewFromDescr(
      &PyArray_Type, type, static_cast<int>(shape.size()), shape.data(), strides,
      data != nullptr ? data : &nothing, writable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (!array || PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()),
                                      owner.inc_ref().ptr()) != 0) {
    throw nb::python_error();
  }
  return array;
}

// NumPy does not resize an array that has a weak reference, even if told to ignore references.
nb::object hold_of(nb::handle array) {
  PyObject* owner = array.ptr();
  while (owner != nullptr && PyArray_Check(owner)) {
    auto* facts = reinterpret_cast<PyArrayObject*>(owner);
    if (PyArray_CHKFLAGS(facts, NPY_ARRAY_OWNDATA))
      return nb::make_tuple(array, nb::weakref(nb::handle(owner)));
    owner = PyArray_BASE(facts);
  }
  return nb::borrow(array);
}

nb::object array_over(void* data, size_t bytes, bool writable, nb::handle owner) {
  const auto length = static_cast<npy_intp>(bytes);
  return array_of(PyArray_DescrFromType(NPY_UINT8), {&length, 1}, nullptr, data, writable, owner);
}

void define_arrays(nb::module_& module) {
  module.def("array_keeping", array_keeping);
  module.def("hold_of", hold_of);
}

}  // namespace zcopy::python
