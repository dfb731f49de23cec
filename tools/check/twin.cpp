#include "check/twin.hpp"

#include <algorithm>
#include <span>

namespace zcopy::checker {
namespace {

// The call becomes a comma expression. Variadic macros are not part of OpenCL C 1.2.
constexpr const char* kSilence = "#undef printf\n#define printf (void)\n#line 1\n";

cl_program program_of(cl_kernel kernel) {
  return info<cl_program>(next.clGetKernelInfo, kernel, CL_KERNEL_PROGRAM);
}

std::string source_of(cl_program program) {
  return text_info(next.clGetProgramInfo, program, CL_PROGRAM_SOURCE);
}

// For a source, or its options.
bool may_print(const std::string& text) {
  for (size_t at = text.find("include"); at != std::string::npos;
       at = text.find("include", at + 1)) {
    const size_t mark = at > 0 ? text.find_last_not_of(" \t", at - 1) : std::string::npos;
    if (mark != std::string::npos && (text[mark] == '#' || text[mark] == '-')) return true;
  }
  return text.find("printf") != std::string::npos;
}

bool names_printf(std::string_view binary) {
  for (size_t at = binary.find("printf"); at != std::string::npos;
       at = binary.find("printf", at + 1)) {
    // PoCL puts these two names into every program.
    const std::string_view name = binary.substr(at);
    if (!name.starts_with("printf_buffer") && !name.starts_with("printf_float_libc")) return true;
  }
  return binary.empty();
}

bool binary_may_print(cl_program program) {
  std::vector<size_t> sizes(info<cl_uint>(next.clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES));
  require(next.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, std::span(sizes).size_bytes(),
                                sizes.data(), nullptr));
  std::vector<std::string> binaries(sizes.size());
  std::vector<char*> places(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) places[i] = binaries[i].assign(sizes[i], '\0').data();
  require(next.clGetProgramInfo(program, CL_PROGRAM_BINARIES, std::span(places).size_bytes(),
                                places.data(), nullptr));
  return std::ranges::any_of(binaries, names_printf);
}

cl_program rebuild_silent(Stage& stage, const std::string& source, const std::string& options) {
  std::array<const char*, 2> parts{kSilence, source.c_str()};
  cl_program program = stage.make(next.clReleaseProgram, next.clCreateProgramWithSource,
                                  stage.context(), parts.size(), parts.data(), nullptr);
  cl_device_id device = stage.device();
  require(next.clBuildProgram(program, 1, &device, (options + " -w").c_str(), nullptr, nullptr));
  return program;
}

}  // namespace

bool needs_rebuilding(cl_kernel kernel) { return may_print(source_of(program_of(kernel))); }

Twin make_twin(Stage& stage, cl_kernel kernel, const std::string& name) {
  cl_program program = program_of(kernel);
  const auto build_info = [&](auto... rest) {
    return next.clGetProgramBuildInfo(program, stage.device(), rest...);
  };
  if (info<size_t>(build_info, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE) > 0)
    throw Cancelled{"a launch was not rehearsed, as its program has global variables"};
  const std::string source = source_of(program);
  if (source.empty() && binary_may_print(program))
    throw Cancelled{"a launch was not rehearsed, as its program is a binary that may print"};
  const std::string options = text_info(build_info, CL_PROGRAM_BUILD_OPTIONS);
  const bool is_rebuilt = !source.empty() && (may_print(source) || may_print(options));
  if (is_rebuilt) program = rebuild_silent(stage, source, options);
  return {stage.make(next.clReleaseKernel, next.clCreateKernel, program, name.c_str()), is_rebuilt};
}

}  // namespace zcopy::checker
