// Between NumPy arrays and addresses.
#include <nanobind/ndarray.h>

#include "native.hpp"

namespace zcopy::python {
namespace {

nb::object host_bytes(size_t bytes) {
  void* block = nullptr;
  check(zcopy_host_allocate(bytes, &block));
  const nb::capsule owner(block, [](void* data) noexcept { zcopy_host_free(data); });
  return array_over(block, bytes, true, owner);
}

// numpy.from_dlpack refuses types that NumPy lacks, and makes older producers' tensors read-only.
template <class Byte, class... Constraints>
nb::object as_numpy(nb::ndarray<Constraints...> tensor) {
  using Code = nb::dlpack::dtype_code;
  nb::dlpack::dtype dtype = tensor.dtype();
  if (dtype.bits % 8 != 0 || dtype.lanes != 1) {
    throw Error(ZCOPY_ERROR_UNSUPPORTED, "the tensor's elements are packed; pass it as uint8");
  }
  if (const auto code = static_cast<Code>(dtype.code);
      code == Code::Bfloat || dtype.code > static_cast<uint8_t>(Code::Bool)) {
    dtype.code = static_cast<uint8_t>(Code::UInt);
  }
  const std::vector<size_t> shape(tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim());
  const nb::capsule owner(new auto(tensor), [](void* kept) noexcept {
    delete static_cast<nb::ndarray<Constraints...>*>(kept);
  });
  return nb::ndarray<nb::numpy, Byte>(static_cast<Byte*>(tensor.data()), shape.size(), shape.data(),
                                      owner, tensor.stride_ptr(), dtype)
      .cast();
}

}  // namespace

std::span<std::byte> bytes_of(nb::handle array) {
  Py_buffer view;
  if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
  const std::span bytes(static_cast<std::byte*>(view.buf), static_cast<size_t>(view.len));
  PyBuffer_Release(&view);
  return bytes;
}

std::byte* first_element(nb::handle array) {
  Py_buffer view;
  if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_STRIDES) != 0) throw nb::python_error();
  auto* first = static_cast<std::byte*>(view.buf);
  PyBuffer_Release(&view);
  return first;
}

nb::object array_over(void* data, size_t bytes, bool writable, nb::handle owner) {
  if (writable) return nb::ndarray<nb::numpy, uint8_t>(data, {bytes}, owner).cast();
  return nb::ndarray<nb::numpy, const uint8_t>(data, {bytes}, owner).cast();
}

void define_arrays(nb::module_& module) {
  module.def("host_bytes", host_bytes);
  module.def("from_dlpack", as_numpy<uint8_t>, nb::arg().noconvert());
  module.def("from_dlpack", as_numpy<const uint8_t, nb::ro>, nb::arg().noconvert());
}

}  // namespace zcopy::python
