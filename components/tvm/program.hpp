// One kernel's OpenCL program, from its source or from a driver's binary.
#pragma once

#include "device.hpp"

namespace zcopy::tvm_plugin {

class Program {
 public:
  enum class From { kSource, kBinary };

  Program(const Workspace& workspace, const std::string& kernel, From from,
          const std::string& bytes);

  cl_kernel kernel() const { return kernel_.get(); }
  std::string binary() const;

 private:
  cl_device_id device_;
  std::unique_ptr<_cl_program, decltype(&clReleaseProgram)> program_{nullptr, clReleaseProgram};
  std::unique_ptr<_cl_kernel, decltype(&clReleaseKernel)> kernel_{nullptr, clReleaseKernel};
};

}  // namespace zcopy::tvm_plugin
