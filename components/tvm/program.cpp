#include "program.hpp"

#include <algorithm>

namespace zcopy::tvm_plugin {
namespace {

template <class T>
std::vector<T> program_list(cl_program program, cl_program_info name) {
  size_t bytes = 0;
  check_cl(clGetProgramInfo(program, name, 0, nullptr, &bytes), "clGetProgramInfo");
  std::vector<T> list(bytes / sizeof(size_t));
  check_cl(clGetProgramInfo(program, name, bytes, list.data(), nullptr), "clGetProgramInfo");
  return list;
}

}  // namespace

Program::Program(const Workspace& workspace, const std::string& kernel, From from,
                 const std::string& bytes)
    : device_(workspace.device()) {
  cl_int code = CL_SUCCESS;
  const size_t size = bytes.size();
  const char* text = bytes.c_str();
  const auto* data = reinterpret_cast<const unsigned char*>(text);
  program_.reset(from == From::kSource
                     ? clCreateProgramWithSource(workspace.context(), 1, &text, &size, &code)
                     : clCreateProgramWithBinary(workspace.context(), 1, &device_, &size, &data,
                                                 nullptr, &code));
  if (code == CL_SUCCESS) code = clBuildProgram(program_.get(), 1, &device_, "", nullptr, nullptr);
  if (code == CL_SUCCESS) kernel_.reset(clCreateKernel(program_.get(), kernel.c_str(), &code));
  if (code == CL_SUCCESS) return;

  std::string rest = "save the binaries again with this model, device and driver";
  if (size_t length = 0; from == From::kSource && program_) {
    clGetProgramBuildInfo(program_.get(), device_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &length);
    rest.assign(length, '\0');
    clGetProgramBuildInfo(program_.get(), device_, CL_PROGRAM_BUILD_LOG, length, rest.data(),
                          nullptr);
  }
  TVM_FFI_THROW(RuntimeError) << "the kernel '" << kernel << "' does not build on "
                              << workspace.device_name() << " (" << zcopy_opencl_error_name(code)
                              << "):\n"
                              << rest.c_str();
}

// The lists have an entry for each device of the context.
std::string Program::binary() const {
  const auto devices = program_list<cl_device_id>(program_.get(), CL_PROGRAM_DEVICES);
  const auto sizes = program_list<size_t>(program_.get(), CL_PROGRAM_BINARY_SIZES);
  const auto index = static_cast<size_t>(std::ranges::find(devices, device_) - devices.begin());
  std::string bytes(sizes.at(index), '\0');
  std::vector<char*> targets(sizes.size());
  targets[index] = bytes.data();
  check_cl(clGetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, targets.size() * sizeof(char*),
                            targets.data(), nullptr),
           "clGetProgramInfo");
  return bytes;
}

}  // namespace zcopy::tvm_plugin
