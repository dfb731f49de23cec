// A kernel from a user's file, and whether arrays and values fit its parameters.
#pragma once

#include <string>
#include <vector>

#include "common/opencl.hpp"
#include "npy/header.hpp"

namespace zcopy::cli {

struct Parameter {
  cl_uint index = 0;
  std::string name;
  std::string type;    // As declared: "float4*".
  std::string scalar;  // "float", or "" if it is not a built-in number.
  size_t width = 1;    // 4 for float4 and float3.
  bool is_triple = false;
  bool is_pointer = false;
  bool is_image = false;
  bool is_const = false;
  bool is_in_constant_memory = false;

  std::string description() const;
};

struct UserKernel {
  cl::Kernel kernel;
  std::string name;
  std::vector<Parameter> arrays;  // Global and constant pointers, and images.
  std::vector<Parameter> locals;
  std::vector<Parameter> values;
};

std::string read_source(const std::string& path);

UserKernel load_kernel(const Workspace& workspace, const std::string& source,
                       const std::string& name, const std::string& build_options);

// Throws unless the parameter can take the array.
void check_array(const Parameter& parameter, const std::string& path, const npy::Header& header,
                 bool is_output);

}  // namespace zcopy::cli
