// The interface between the ICD loader and a layer.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>

#include <cstring>

namespace zcopy::tools {

// A layer defines this. `table` starts as a copy of the next layer's, and it replaces entries.
void install_layer(cl_icd_dispatch& table);

// Installs the layer over a library's functions, unless a loader has already installed it. Returns
// the functions that a program's calls should go to.
const cl_icd_dispatch& interpose_layer(const cl_icd_dispatch& library);

// Answers a clGet...Info query.
inline cl_int answer_bytes(const void* value, size_t bytes, size_t capacity, void* out,
                           size_t* out_bytes) {
  if (out != nullptr && capacity < bytes) return CL_INVALID_VALUE;
  if (out != nullptr) std::memcpy(out, value, bytes);
  if (out_bytes != nullptr) *out_bytes = bytes;
  return CL_SUCCESS;
}

template <class Value>
cl_int answer(Value value, size_t capacity, void* out, size_t* out_bytes) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers.
  return answer_bytes(&value, sizeof value, capacity, out, out_bytes);
}

// Fails a call that returns a handle or a pointer.
inline std::nullptr_t refuse_call(cl_int code, cl_int* out_code) {
  if (out_code != nullptr) *out_code = code;
  return nullptr;
}

}  // namespace zcopy::tools
