#include "cli/signature.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>

#include "cli/typedefs.hpp"
#include "common/opencl_types.hpp"
#include "common/text.hpp"

namespace zcopy::cli {
namespace {

using tools::refuse;
using tools::text;

constexpr size_t kMaxSourceBytes = size_t{16} << 20;

// Names a header beside the source by its whole path. PoCL's -I cannot take a space in a path.
std::string with_header_found(std::string line, const std::filesystem::path& folder) {
  const size_t open = line.find('"');
  const size_t close = line.find('"', open + 1);
  if (close == std::string::npos) return line;
  std::string directive = line.substr(0, open);
  std::erase_if(directive, [](char c) { return c == ' ' || c == '\t'; });
  if (directive != "#include") return line;
  const std::string header = (folder / line.substr(open + 1, close - open - 1)).generic_string();
  std::error_code missing;
  if (header.find_first_of("\"\r\n") != std::string::npos ||
      !std::filesystem::exists(header, missing))
    return line;
  return line.replace(open + 1, close - open - 1, header);
}

Parameter describe(const cl::Kernel& kernel, cl_uint index,
                   const std::function<std::string(const std::string&)>& resolve) {
  Parameter parameter;
  parameter.index = index;
  parameter.name = kernel.getArgInfo<CL_KERNEL_ARG_NAME>(index);
  parameter.type = kernel.getArgInfo<CL_KERNEL_ARG_TYPE_NAME>(index);
  parameter.is_pointer = parameter.type.ends_with('*');
  const auto space = kernel.getArgInfo<CL_KERNEL_ARG_ADDRESS_QUALIFIER>(index);
  parameter.is_in_constant_memory = space == CL_KERNEL_ARG_ADDRESS_CONSTANT;
  parameter.is_const =
      parameter.is_in_constant_memory ||
      (kernel.getArgInfo<CL_KERNEL_ARG_TYPE_QUALIFIER>(index) & CL_KERNEL_ARG_TYPE_CONST) != 0;

  if (parameter.type.starts_with("image")) {
    if (parameter.type != "image2d_t")
      refuse(parameter.description(), " is not a 2D image; use image2d_t, or a pointer");
    parameter.is_image = true;
    parameter.is_const =
        kernel.getArgInfo<CL_KERNEL_ARG_ACCESS_QUALIFIER>(index) == CL_KERNEL_ARG_ACCESS_READ_ONLY;
  }
  const std::string base = parameter.type.substr(0, parameter.type.find_last_not_of("* ") + 1);
  auto number = tools::number_type(base);
  const bool may_be_typedef = !parameter.is_image && space != CL_KERNEL_ARG_ADDRESS_LOCAL &&
                              base != "sampler_t" && base != "void" && !base.starts_with("struct ");
  if (!number && may_be_typedef) number = tools::number_type(resolve(base));
  if (number) {
    parameter.scalar = number->scalar;
    parameter.width = number->width;
    parameter.is_triple = number->is_triple;
  }
  return parameter;
}

}  // namespace

std::string Parameter::description() const {
  return text("parameter ", index, " (", is_const && is_pointer ? "const " : "", type, " ", name,
              ")");
}

std::string read_source(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) {
    refuse(path, ": it cannot be read as a file; give the path of the kernel's source");
  }
  std::string source(kMaxSourceBytes + 1, '\0');
  source.resize(static_cast<size_t>(file.read(source.data(), kMaxSourceBytes + 1).gcount()));
  if (source.size() > kMaxSourceBytes)
    refuse(path, ": it is over the limit of 16 MiB for a kernel");
  if (source.find('\0') != std::string::npos) {
    refuse(path, ": it is not UTF-8 text; give the kernel's source first, saved as UTF-8");
  }
  if (source.starts_with("\xef\xbb\xbf")) source.erase(0, 3);
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  std::istringstream lines(source);
  source.clear();
  for (std::string line; std::getline(lines, line);)
    source += with_header_found(line, folder) + '\n';
  return source + '\n';
}

UserKernel load_kernel(const Workspace& workspace, const std::string& source,
                       const std::string& name, const std::string& build_options) {
  std::vector<cl::Kernel> kernels;
  tools::build_program(workspace, source, "-cl-kernel-arg-info " + build_options)
      .createKernels(&kernels);
  if (kernels.empty()) refuse("the file has no kernel; mark its function with `kernel`");

  UserKernel found;
  std::string names;
  for (const cl::Kernel& kernel : kernels) {
    const std::string own_name = kernel.getInfo<CL_KERNEL_FUNCTION_NAME>();
    names += " " + own_name;
    if (own_name == name || (name.empty() && kernels.size() == 1))
      found = {kernel, own_name, {}, {}, {}};
  }
  if (found.name.empty()) {
    refuse(name.empty() ? "the file has several kernels" : "the file has no kernel '" + name + "'",
           "; choose with --kernel among:", names);
  }
  std::map<std::string, std::string> typedefs;
  for (cl_uint i = 0; i < found.kernel.getInfo<CL_KERNEL_NUM_ARGS>(); ++i) {
    Parameter parameter = describe(found.kernel, i, [&](const std::string& type) {
      if (!typedefs.contains(type))
        typedefs[type] = behind_typedef(workspace, source, build_options, type);
      return typedefs[type];
    });
    const bool is_local =
        found.kernel.getArgInfo<CL_KERNEL_ARG_ADDRESS_QUALIFIER>(i) == CL_KERNEL_ARG_ADDRESS_LOCAL;
    (is_local                                     ? found.locals
     : parameter.is_pointer || parameter.is_image ? found.arrays
                                                  : found.values)
        .push_back(std::move(parameter));
  }
  return found;
}

void check_array(const Parameter& parameter, const std::string& path, const npy::Header& header,
                 bool is_output) {
  if (is_output && parameter.is_const) {
    refuse("the output ", path, " would go to ", parameter.description(),
           ", which is read-only; inputs come first, unless --order says otherwise");
  }
  if (parameter.is_image) return;
  if (parameter.is_triple && (header.shape.empty() || header.shape.back() != 4)) {
    refuse(
        path, " is ", header.description(), ", but each vector of ", parameter.description(),
        " takes the room of four numbers; pad the last axis to 4, or use vload3 on plain numbers");
  }
  const npy::Type& type = *header.type;
  if (parameter.scalar.empty()) {
    std::cerr << "zcopy: note: " << tools::printable(parameter.description())
              << " is not a built-in type, so " << tools::printable(path)
              << " is not checked against it\n";
    return;
  }
  const bool fits =
      parameter.scalar == type.opencl ||
      (type.name == "bool" && (parameter.scalar == "char" || parameter.scalar == "bool")) ||
      (type.name == "float16" && parameter.scalar == "ushort");
  if (!fits) {
    refuse(path, is_output ? " would hold " : " holds ", type.name, ", which does not match ",
           parameter.description(), "; ",
           is_output ? "set --output-type" : "convert the array with astype",
           type.opencl.empty() ? "" : text(", or declare the parameter as ", type.opencl, "*"));
  }
}

}  // namespace zcopy::cli
