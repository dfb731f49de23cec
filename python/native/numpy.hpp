// NumPy's C API. define_allocator imports it for all files.
#pragma once

#include "native.hpp"

// After Python's header.
#define NPY_NO_DEPRECATED_API NPY_1_22_API_VERSION
#define NPY_TARGET_VERSION NPY_1_22_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL zcopy_numpy_api
#include <numpy/arrayobject.h>

namespace zcopy::python {

// An array over `data` that keeps `owner` alive. It takes the reference to `type`. The strides are
// in bytes, and null means dense.
nb::object array_of(PyArray_Descr* type, std::span<const npy_intp> shape, const npy_intp* strides,
                    void* data, bool writable, nb::handle owner);

}  // namespace zcopy::python
