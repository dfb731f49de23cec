// The program's kernels, and the arguments that are set. Hold no Mutex.
#pragma once

#include "check/kernels/programs.hpp"
#include "check/state.hpp"

namespace zcopy::checker {

// The part of an argument that a launch may touch.
struct Tensor {
  std::string name;
  size_t offset;  // From the argument's pointer.
  size_t bytes;
};

struct Argument {
  struct Failure {
    Stack where;
    cl_int code;
  };

  bool is_set = false;
  // From clSetKernelArg. For local memory or a null pointer, there is no value.
  size_t bytes = 0;
  std::string value{};
  // Or else from a function that takes a pointer.
  SetPointer set_pointer = nullptr;
  const void* pointer = nullptr;

  std::shared_ptr<Memory> memory{};  // What it named when it was set.
  std::optional<Tensor> tensor{};
  std::optional<Failure> failure{};  // Of the latest attempt to set it.

  cl_mem handle() const;
  cl_int apply(cl_kernel kernel, cl_uint index) const;
};

struct Kernel {
  std::string name;
  std::shared_ptr<Program> program;
  std::vector<Argument> arguments;
  std::map<cl_kernel_exec_info, std::string> settings{};
  std::string distrusted_by{};  // An unknown function, which may have changed it.

  // Makes one of that name from the program, with these arguments. Null if the driver refuses.
  std::shared_ptr<_cl_kernel> remake(cl_program from) const;
};

std::optional<Kernel> copy_of_kernel(cl_kernel handle);

cl_int set_pointer_argument(SetPointer set, cl_kernel kernel, cl_uint index, const void* pointer);
void name_argument(cl_kernel kernel, cl_uint index, const char* name, size_t offset, size_t bytes);
// Does nothing for a handle that is no kernel.
void distrust_kernel(cl_kernel handle, const char* function);
// Until the result is destroyed.
std::shared_ptr<void> retain_arguments(cl_kernel handle);

void install_kernel_hooks(cl_icd_dispatch& table);

}  // namespace zcopy::checker
