// Memory that kernels take as a pointer, with no cl_mem.
#pragma once

#include "opencl/memory.hpp"

namespace zcopy::core {

class PointerMemory : public Memory {
 public:
  using SetArgument = cl_int(CL_API_CALL*)(cl_kernel, cl_uint, const void*);

  PointerMemory(void* block, SetArgument set_argument)
      : Memory({},
               {.host = static_cast<std::byte*>(block), .takes_commands = false, .coherent = true}),
        set_argument_(set_argument) {}

  void set_pointer_argument(cl_kernel kernel, cl_uint index, size_t offset) const override {
    check(set_argument_(kernel, index, traits.host + offset),
          "setting a kernel's pointer argument");
  }

 private:
  SetArgument set_argument_;
};

}  // namespace zcopy::core
