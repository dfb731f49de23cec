// The Khronos C++ bindings, as the tools and tests use them, and a few steps that they all take.
#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <zcopy/zcopy.hpp>

namespace zcopy::tools {

inline cl::Context context_of(const Workspace& workspace) {
  return cl::Context(workspace.context(), true);
}

inline cl::CommandQueue queue_of(const Workspace& workspace) {
  return cl::CommandQueue(workspace.queue(), true);
}

// The only error whose text has several lines.
struct BuildError : std::runtime_error {
  using runtime_error::runtime_error;
};

// Throws with the compiler's log if the source does not build.
inline cl::Program build_program(const Workspace& workspace, const std::string& source,
                                 const std::string& options = "") {
  const cl::Device device(workspace.device(), true);
  cl::Program program(context_of(workspace), source);
  if (const cl_int code =
          clBuildProgram(program(), 1, &device(), options.c_str(), nullptr, nullptr)) {
    throw BuildError(std::string("the kernel does not compile (") + zcopy_opencl_error_name(code) +
                     "); the compiler says:\n" +
                     program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device));
  }
  return program;
}

inline void check_opencl(cl_int code, const char* call) {
  if (code != CL_SUCCESS) throw cl::Error(code, call);
}

// Sets the arguments, which are cl_mem handles or scalars, and enqueues `items` work-items.
template <class... Arguments>
void launch(cl_command_queue queue, const cl::Kernel& kernel, size_t items,
            const Arguments&... arguments) {
  cl_uint index = 0;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a cl_mem is a pointer.
  (check_opencl(clSetKernelArg(kernel(), index++, sizeof arguments, &arguments), "clSetKernelArg"),
   ...);
  check_opencl(
      clEnqueueNDRangeKernel(queue, kernel(), 1, nullptr, &items, nullptr, 0, nullptr, nullptr),
      "clEnqueueNDRangeKernel");
}

}  // namespace zcopy::tools
