// The program's kernels, and the objects that their arguments name.
#pragma once

#include "advise/objects.hpp"

namespace zcopy::advise {

struct Kernel {
  struct Argument {
    std::shared_ptr<Object> object{};
    bool is_foreign = false;  // It may name memory that the layer does not know.
  };

  uint32_t name;  // For the trace.
  std::vector<Argument> arguments{};
  bool has_other_pointers = false;  // Given by clSetKernelExecInfo.
  size_t references = 1;
};

// Null for a handle that is no kernel.
const Kernel* find_kernel(cl_kernel handle);

// Hold no Mutex for these.
void note_pointer_argument(cl_kernel handle, cl_uint index, const void* pointer);
void install_kernel_hooks(cl_icd_dispatch& table);

}  // namespace zcopy::advise
