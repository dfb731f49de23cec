// NumPy's C API. define_allocator imports it for all files.
#pragma once

#include "native.hpp"

// After Python's header.
#define NPY_NO_DEPRECATED_API NPY_1_22_API_VERSION
#define NPY_TARGET_VERSION NPY_1_22_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL zcopy_numpy_api
#include <numpy/arrayobject.h>
