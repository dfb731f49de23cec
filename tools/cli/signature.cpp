#include "cli/signature.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>

#include "common/opencl_types.hpp"
#include "common/text.hpp"

namespace zcopy::cli {
namespace {

using tools::refuse;
using tools::text;

constexpr size_t kMaxSourceBytes = size_t{16} << 20;

// Drivers report a typedef by its own name. This finds what a plain, single definition stands for.
std::string behind_typedef(const std::string& source, const std::string& name) {
  std::vector<std::string> meanings;
  for (size_t at = 0; (at = source.find("typedef ", at)) != std::string::npos;) {
    at += 8;
    const std::string definition = source.substr(at, source.find(';', at) - at);
    if (definition.ends_with(" " + name)) {
      meanings.push_back(definition.substr(0, definition.size() - name.size() - 1));
    }
  }
  return meanings.size() == 1 ? meanings[0] : name;
}

Parameter describe(const cl::Kernel& kernel, cl_uint index, const std::string& source) {
  Parameter parameter;
  parameter.index = index;
  parameter.name = kernel.getArgInfo<CL_KERNEL_ARG_NAME>(index);
  parameter.type = kernel.getArgInfo<CL_KERNEL_ARG_TYPE_NAME>(index);
  parameter.is_pointer = parameter.type.ends_with('*');
  const auto space = kernel.getArgInfo<CL_KERNEL_ARG_ADDRESS_QUALIFIER>(index);
  parameter.is_const =
      space == CL_KERNEL_ARG_ADDRESS_CONSTANT ||
      (kernel.getArgInfo<CL_KERNEL_ARG_TYPE_QUALIFIER>(index) & CL_KERNEL_ARG_TYPE_CONST) != 0;

  const std::string base = parameter.type.substr(0, parameter.type.find_last_not_of("* ") + 1);
  auto number = tools::number_type(base);
  if (!number) number = tools::number_type(behind_typedef(source, base));
  if (number) {
    parameter.scalar = number->scalar;
    parameter.width = number->width;
  }
  if (space == CL_KERNEL_ARG_ADDRESS_LOCAL) {
    refuse(parameter.description(),
           " points to local memory; declare it inside the kernel instead");
  }
  if (!parameter.is_pointer && (!number || number->width > 1 || number->scalar == "half")) {
    refuse(parameter.description(),
           " cannot be given on the command line; use pointers and scalars");
  }
  return parameter;
}

template <class T>
void set_as(cl::Kernel& kernel, const Parameter& parameter, const std::string& value) {
  T number{};
  const char* end = value.data() + value.size();
  const auto result = std::from_chars(value.data() + (value.starts_with('+') ? 1 : 0), end, number);
  if (result.ec != std::errc() || result.ptr != end) {
    refuse("--scalar '", value, "' does not fit ", parameter.description(),
           "; give a plain decimal number in that type's range");
  }
  kernel.setArg(parameter.index, number);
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
      found = {kernel, own_name, {}, {}};
  }
  if (found.name.empty()) {
    refuse(name.empty() ? "the file has several kernels" : "the file has no kernel '" + name + "'",
           "; choose with --kernel among:", names);
  }
  for (cl_uint i = 0; i < found.kernel.getInfo<CL_KERNEL_NUM_ARGS>(); ++i) {
    Parameter parameter = describe(found.kernel, i, source);
    (parameter.is_pointer ? found.pointers : found.values).push_back(std::move(parameter));
  }
  return found;
}

void check_array(const Parameter& parameter, const std::string& path, const npy::Header& header,
                 bool is_output) {
  if (is_output && parameter.is_const) {
    refuse("the output ", path, " would go to ", parameter.description(),
           ", which is read-only; inputs come first, unless --order says otherwise");
  }
  const npy::Type& type = *header.type;
  if (parameter.scalar.empty()) {
    std::cerr << "zcopy: note: " << parameter.description() << " is not a built-in type, so "
              << path << " is not checked against it\n";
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

void set_value(cl::Kernel& kernel, const Parameter& parameter, const std::string& value) {
  static const std::map<std::string, decltype(&set_as<int>)> setters{
      {"char", set_as<cl_char>},    {"uchar", set_as<cl_uchar>}, {"short", set_as<int16_t>},
      {"ushort", set_as<uint16_t>}, {"int", set_as<int32_t>},    {"uint", set_as<uint32_t>},
      {"long", set_as<int64_t>},    {"ulong", set_as<uint64_t>}, {"float", set_as<float>},
      {"double", set_as<double>}};
  setters.at(parameter.scalar)(kernel, parameter, value);
}

}  // namespace zcopy::cli
