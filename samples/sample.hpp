// The plain OpenCL that every C++ sample needs: building a kernel and launching it.
#pragma once

#include <iostream>
#include <zcopy/zcopy.hpp>

inline void check_cl(cl_int code) {
  if (code != CL_SUCCESS) throw std::runtime_error(zcopy_opencl_error_name(code));
}

// The only kernel of a source. One thread at a time may launch it.
class Kernel {
 public:
  Kernel(const zcopy::Workspace& workspace, const char* source) {
    cl_program program =
        clCreateProgramWithSource(workspace.context(), 1, &source, nullptr, nullptr);
    cl_int code = clBuildProgram(program, 0, nullptr, "", nullptr, nullptr);
    if (code == CL_SUCCESS) code = clCreateKernelsInProgram(program, 1, &kernel_, nullptr);
    clReleaseProgram(program);
    check_cl(code);
  }
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel() { clReleaseKernel(kernel_); }

  cl_kernel get() const { return kernel_; }

  template <class... Arguments>
  void operator()(cl_command_queue queue, size_t items, const Arguments&... arguments) const {
    [[maybe_unused]] cl_uint index = 0;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a cl_mem is a pointer.
    (check_cl(clSetKernelArg(kernel_, index++, sizeof arguments, &arguments)), ...);
    check_cl(
        clEnqueueNDRangeKernel(queue, kernel_, 1, nullptr, &items, nullptr, 0, nullptr, nullptr));
  }

 private:
  cl_kernel kernel_ = nullptr;
};

// Each sample defines this, and returns whether its result was right.
bool sample();
