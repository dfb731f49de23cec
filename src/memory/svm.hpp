// Allocations of shared virtual memory.
#pragma once

#include <memory>

#include "opencl/device.hpp"

namespace zcopy::core {

// Dropping the result frees it at once, so no command may still use it.
inline std::shared_ptr<void> allocate_svm(cl_context context, cl_svm_mem_flags flags,
                                          size_t bytes) {
  const auto free = [owner = Context::retain(context)](void* block) {
    ZCOPY_NEWER_FUNCTION(clSVMFree)(owner.get(), block);
  };
  void* block = ZCOPY_NEWER_FUNCTION(clSVMAlloc)(context, CL_MEM_READ_WRITE | flags, bytes, 0);
  if (block == nullptr) {
    fail(ZCOPY_ERROR_OUT_OF_MEMORY, "clSVMAlloc cannot allocate ", bytes,
         " bytes; release buffers or use smaller ones");
  }
  return {block, free};
}

// Frees the blocks of svm-buffer memory that kernels were still using at their release, and have
// left.
void free_orphaned_svm();

}  // namespace zcopy::core
