// What the preloaded library and the layer know of each other.
#pragma once

#include <cstdint>

#include "common/layer_entry.hpp"

// clang-format off
// The functions that the layer replaces. Each takes a driver's handle, so whichever OpenCL library
// is loaded can serve it. Those that list platforms and make contexts are never interposed.
#define ZCOPY_HOOKED_FUNCTIONS(X) \
  X(clCreateCommandQueue) X(clCreateCommandQueueWithProperties) X(clGetCommandQueueInfo) \
  X(clCreateBuffer) X(clCreateBufferWithProperties) X(clCreateSubBuffer) \
  X(clCreateImage) X(clCreateImage2D) X(clCreateImage3D) \
  X(clCreateImageWithProperties) X(clRetainMemObject) X(clReleaseMemObject) \
  X(clSetMemObjectDestructorCallback) X(clSVMAlloc) \
  X(clSVMFree) X(clBuildProgram) \
  X(clCreateKernel) X(clCreateKernelsInProgram) X(clCloneKernel) \
  X(clRetainKernel) X(clReleaseKernel) X(clSetKernelArg) \
  X(clCreateProgramWithSource) X(clCreateProgramWithBinary) X(clCreateProgramWithIL) \
  X(clCreateProgramWithBuiltInKernels) X(clCompileProgram) X(clLinkProgram) \
  X(clGetProgramInfo) X(clRetainProgram) X(clReleaseProgram) \
  X(clRetainCommandQueue) X(clReleaseCommandQueue) X(clRetainContext) X(clReleaseContext) \
  X(clCreateSampler) X(clCreateSamplerWithProperties) X(clRetainSampler) X(clReleaseSampler) \
  X(clSetKernelArgSVMPointer) X(clSetKernelExecInfo) X(clWaitForEvents) \
  X(clGetEventInfo) X(clGetEventProfilingInfo) X(clRetainEvent) \
  X(clReleaseEvent) X(clSetEventCallback) X(clCreateUserEvent) \
  X(clSetUserEventStatus) X(clFinish) X(clEnqueueReadBuffer) \
  X(clEnqueueWriteBuffer) X(clEnqueueCopyBuffer) X(clEnqueueFillBuffer) \
  X(clEnqueueReadBufferRect) X(clEnqueueWriteBufferRect) X(clEnqueueCopyBufferRect) \
  X(clEnqueueReadImage) X(clEnqueueWriteImage) X(clEnqueueCopyImage) \
  X(clEnqueueFillImage) X(clEnqueueCopyImageToBuffer) X(clEnqueueCopyBufferToImage) \
  X(clEnqueueMapBuffer) X(clEnqueueMapImage) X(clEnqueueUnmapMemObject) \
  X(clEnqueueMigrateMemObjects) X(clEnqueueNDRangeKernel) X(clEnqueueTask) \
  X(clEnqueueNativeKernel) X(clEnqueueMarker) X(clEnqueueBarrier) \
  X(clEnqueueWaitForEvents) X(clEnqueueMarkerWithWaitList) X(clEnqueueBarrierWithWaitList) \
  X(clEnqueueAcquireGLObjects) X(clEnqueueReleaseGLObjects) X(clEnqueueSVMFree) \
  X(clEnqueueSVMMemcpy) X(clEnqueueSVMMemFill) X(clEnqueueSVMMap) \
  X(clEnqueueSVMUnmap) X(clEnqueueSVMMigrateMem) X(clGetExtensionFunctionAddressForPlatform)

// The others that it calls.
#define ZCOPY_CALLED_FUNCTIONS(X) \
  X(clGetPlatformInfo) X(clGetDeviceInfo) X(clGetContextInfo) X(clGetDeviceIDs) \
  X(clFlush) X(clGetImageInfo) X(clGetMemObjectInfo) \
  X(clGetProgramBuildInfo) X(clGetKernelInfo) X(clGetKernelArgInfo)

// Every parameter of OpenCL is an integer or a pointer, so a function that passes on 16 words can
// stand for any of them.
#define ZCOPY_WORDS(T) \
  T a0, T a1, T a2, T a3, T a4, T a5, T a6, T a7, T a8, T a9, T a10, T a11, T a12, T a13, T a14, T a15
// clang-format on

namespace zcopy::watch {

// Makes the layer advise. With the value kTrace it also records every command.
inline constexpr const char* kAdviseVariable = "ZCOPY_CHECK_ADVISE";
inline constexpr const char* kTrace = "trace";
// Makes the checker protect pages. The preloaded library then keeps their signal unblocked.
inline constexpr const char* kTrapsVariable = "ZCOPY_CHECK_TRAPS";

using AnyFunction = uintptr_t (*)(ZCOPY_WORDS(uintptr_t));
using OnFree = void (*)(const void* block, size_t bytes);
using OnIo = void (*)(const void* block, size_t bytes, bool fills);

}  // namespace zcopy::watch

// The layer's. It is tools::interpose_layer.
extern "C" [[gnu::visibility("default")]] const cl_icd_dispatch* zcopy_layer_interpose(
    const cl_icd_dispatch* library);

// The preloaded library's. From now on it reports the memory that the program frees or unmaps.
extern "C" [[gnu::visibility("default")]] void zcopy_preload_on_free(zcopy::watch::OnFree report);
// The same for memory that realloc or mremap may be about to move.
extern "C" [[gnu::visibility("default")]] void zcopy_preload_on_move(zcopy::watch::OnFree report);
// The same for memory that the program is about to hand to the system, for input or output.
extern "C" [[gnu::visibility("default")]] void zcopy_preload_on_io(zcopy::watch::OnIo report);
// Where the block from malloc that holds the address ends, or 0.
extern "C" [[gnu::visibility("default")]] uintptr_t zcopy_preload_block_end(uintptr_t address);
