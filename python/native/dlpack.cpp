// A DLPack capsule as a NumPy array. numpy.from_dlpack would refuse types that NumPy lacks, make
// older producers' tensors read-only, and hide that a producer has made a copy.
#include <nanobind/ndarray.h>

#include "numpy.hpp"

namespace zcopy::python {
namespace {

using Tensor = nb::dlpack::dltensor;

// DLPack's DLManagedTensor.
struct UnversionedTensor {
  Tensor tensor;
  void* context;
  void (*deleter)(UnversionedTensor*);
};

// DLPack's DLManagedTensorVersioned.
struct VersionedTensor {
  static constexpr uint64_t kReadOnly = 1;
  static constexpr uint64_t kIsCopied = 2;

  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(VersionedTensor*);
  uint64_t flags;
  Tensor tensor;
};

// A type that NumPy lacks becomes unsigned integers of the same size.
PyArray_Descr* numpy_type_of(nb::dlpack::dtype type) {
  using Code = nb::dlpack::dtype_code;
  if (type.bits % 8 != 0 || type.lanes != 1)
    throw Error(ZCOPY_ERROR_UNSUPPORTED, "the tensor's elements are packed; pass it as uint8");
  const auto code = static_cast<Code>(type.code);
  char kind = 'u';
  if (code == Code::Int) kind = 'i';
  if (code == Code::Float && type.bits >= 16) kind = 'f';
  if (code == Code::Complex && type.bits >= 64) kind = 'c';
  if (code == Code::Bool && type.bits == 8) kind = 'b';
  PyArray_Descr* found = nullptr;
  const nb::str name((kind + std::to_string(type.bits / 8)).c_str());
  if (PyArray_DescrConverter(name.ptr(), &found) == 0) {
    PyErr_Clear();
    throw Error(ZCOPY_ERROR_UNSUPPORTED, "the tensor's elements have " + std::to_string(type.bits) +
                                             " bits, which no kernel's have; pass it as uint8");
  }
  return found;
}

nb::object array_of_tensor(const Tensor& tensor, bool writable, nb::handle owner) {
  const auto axes = static_cast<size_t>(tensor.ndim);
  const std::vector<npy_intp> shape(tensor.shape, tensor.shape + axes);
  std::vector<npy_intp> strides;
  for (size_t i = 0; i < axes && tensor.strides != nullptr; ++i)
    strides.push_back(static_cast<npy_intp>(tensor.strides[i]) * (tensor.dtype.bits / 8));
  void* first = from_int<void*>(to_int(tensor.data) + tensor.byte_offset);
  return array_of(numpy_type_of(tensor.dtype), shape, strides.empty() ? nullptr : strides.data(),
                  first, writable, owner);
}

// The capsule is not renamed, so it still owns the tensor, and the array keeps it.
nb::object from_capsule(const nb::capsule& capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0)
    return array_of_tensor(static_cast<UnversionedTensor*>(capsule.data())->tensor, true, capsule);
  const auto* managed = static_cast<VersionedTensor*>(capsule.data());
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") == 0 || managed->major != 1) {
    throw Error(ZCOPY_ERROR_UNSUPPORTED,
                "the object gave no tensor of DLPack 0 or 1; pass it as a NumPy array");
  }
  if ((managed->flags & VersionedTensor::kIsCopied) != 0) {
    throw Error(ZCOPY_ERROR_INVALID_ARGUMENT,
                "the tensor's library gave a copy of it, so kernels would not see it or write it; "
                "pass numpy.from_dlpack(tensor), and use that array from then on");
  }
  return array_of_tensor(managed->tensor, (managed->flags & VersionedTensor::kReadOnly) == 0,
                         capsule);
}

}  // namespace

void define_dlpack(nb::module_& module) { module.def("from_capsule", from_capsule); }

}  // namespace zcopy::python
