/* DLPack tensors as inputs and outputs, and buffers as DLPack tensors. This optional header needs
 * DLPack 0.6 or later. Nothing in it copies, blocks or takes ownership beyond the call that it
 * makes, whose rule for threads applies.
 */
#ifndef ZCOPY_DLPACK_H
#define ZCOPY_DLPACK_H

#include <dlpack/dlpack.h>
#include <zcopy/zcopy.h>

/* NOLINTBEGIN(modernize-use-nullptr) */

/* The size of a tensor whose elements lie densely in row-major order. Any other is refused. */
ZCOPY_MUST_CHECK static inline zcopy_status zcopy_tensor_bytes(const DLTensor* tensor,
                                                               size_t* out_bytes) {
  if (tensor == NULL || out_bytes == NULL || (tensor->ndim > 0 && tensor->shape == NULL)) {
    return zcopy_fail(ZCOPY_ERROR_NULL_POINTER,
                      "the tensor or its shape is null; pass a valid DLTensor");
  }
  const size_t bits = (size_t)tensor->dtype.bits * tensor->dtype.lanes;
  int empty = 0;
  int negative = tensor->ndim < 0;
  for (int axis = 0; axis < tensor->ndim; ++axis) {
    empty |= tensor->shape[axis] == 0;
    negative |= tensor->shape[axis] < 0;
  }
  if (negative || bits == 0) {
    return zcopy_fail(
        ZCOPY_ERROR_INVALID_ARGUMENT,
        "the tensor has a negative size or a type of no bits; fill in its shape and dtype");
  }
  size_t elements = empty ? 0 : 1;
  for (int axis = tensor->ndim - 1; axis >= 0 && !empty; --axis) {
    const uint64_t extent = (uint64_t)tensor->shape[axis];
    if (tensor->strides != NULL && extent > 1 && tensor->strides[axis] != (int64_t)elements) {
      return zcopy_fail(ZCOPY_ERROR_UNSUPPORTED,
                        "the tensor's strides are not dense and row-major; make it contiguous, or "
                        "move its rows with zcopy_copy");
    }
    if (extent > (SIZE_MAX - 7) / bits / elements) {
      return zcopy_fail(ZCOPY_ERROR_TOO_LARGE, "the tensor's size overflows; check its shape");
    }
    elements *= (size_t)extent;
  }
  *out_bytes = (elements * bits + 7) / 8;
  return ZCOPY_OK;
}

/* The first byte and the size of a dense tensor in host memory. */
ZCOPY_MUST_CHECK static inline zcopy_status zcopy_tensor_memory(const DLTensor* tensor,
                                                                void** out_ptr, size_t* out_bytes) {
  const zcopy_status status = zcopy_tensor_bytes(tensor, out_bytes);
  if (status != ZCOPY_OK) return status;
  const DLDeviceType device = tensor->device.device_type;
  if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost) {
    return zcopy_fail(ZCOPY_ERROR_UNSUPPORTED,
                      "the tensor is not in host memory; for a kDLOpenCL tensor, bind the buffer "
                      "that zcopy_buffer_adopt makes of its data");
  }
  *out_ptr = tensor->data != NULL ? (char*)tensor->data + tensor->byte_offset : NULL;
  return ZCOPY_OK;
}

/* Like zcopy_set_input and zcopy_set_output. The tensor's data must outlive the binding; the
 * DLTensor itself need not. */
ZCOPY_MUST_CHECK static inline zcopy_status zcopy_set_input_tensor(zcopy_io* io, const char* name,
                                                                   const DLTensor* tensor) {
  void* ptr = NULL;
  size_t bytes = 0;
  const zcopy_status status = zcopy_tensor_memory(tensor, &ptr, &bytes);
  return status != ZCOPY_OK ? status : zcopy_set_input(io, name, ptr, bytes);
}

ZCOPY_MUST_CHECK static inline zcopy_status zcopy_set_output_tensor(zcopy_io* io, const char* name,
                                                                    const DLTensor* tensor) {
  void* ptr = NULL;
  size_t bytes = 0;
  const zcopy_status status = zcopy_tensor_memory(tensor, &ptr, &bytes);
  return status != ZCOPY_OK ? status : zcopy_set_output(io, name, ptr, bytes);
}

/* Describes a buffer as a dense kDLOpenCL tensor, whose data is a cl_mem. The tensor borrows the
 * buffer, which keeps its strides, and `shape`. `device_id` is your runtime's number for the
 * device. */
ZCOPY_MUST_CHECK static inline zcopy_status zcopy_buffer_as_tensor(const zcopy_buffer* buffer,
                                                                   int device_id, DLDataType dtype,
                                                                   int ndim, int64_t* shape,
                                                                   DLTensor* out_tensor) {
  DLTensor tensor = {NULL, {kDLOpenCL, device_id}, ndim, dtype, shape, NULL, 0};
  cl_mem mem = NULL;
  size_t offset = 0;
  size_t bytes = 0;
  zcopy_status status = zcopy_tensor_bytes(out_tensor != NULL ? &tensor : NULL, &bytes);
  if (status == ZCOPY_OK) status = zcopy_buffer_mem_offset(buffer, &mem, &offset);
  if (status != ZCOPY_OK) return status;
  if (bytes > zcopy_buffer_size(buffer)) {
    return zcopy_fail(ZCOPY_ERROR_OUT_OF_RANGE,
                      "the tensor is larger than the buffer; check its shape and dtype");
  }
  status = zcopy_buffer_dense_strides(buffer, (size_t)ndim, shape, &tensor.strides);
  if (status != ZCOPY_OK) return status;
  tensor.data = mem;
  tensor.byte_offset = offset;
  *out_tensor = tensor;
  return ZCOPY_OK;
}

/* NOLINTEND(modernize-use-nullptr) */

#endif
