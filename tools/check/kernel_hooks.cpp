// Building programs, making kernels and setting their arguments.
#include <span>

#include "check/kernels.hpp"
#include "check/layer.hpp"

namespace zcopy::checker {
namespace {

using Sort = Parameter::Sort;

constexpr std::string_view kInfoOption = " -cl-kernel-arg-info";

// Guarded by State::mutex.
auto& kernels = *new std::map<cl_kernel, Kernel>;

Parameter parameter_of(cl_kernel kernel, cl_uint index) {
  const auto query = [&](auto... rest) { return next.clGetKernelArgInfo(kernel, index, rest...); };
  Parameter parameter;
  parameter.description = std::to_string(index);
  const std::string type = text_info(query, CL_KERNEL_ARG_TYPE_NAME);
  if (type.empty()) return parameter;

  parameter.description += " (" + type + " " + text_info(query, CL_KERNEL_ARG_NAME) + ")";
  parameter.number = tools::number_type(type);
  const auto access = info<cl_uint>(query, CL_KERNEL_ARG_ACCESS_QUALIFIER);
  const auto space = info<cl_uint>(query, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
  parameter.sort = type == "sampler_t"                                 ? Sort::kSampler
                   : type.starts_with("image") && type.ends_with("_t") ? Sort::kImage
                   : space == CL_KERNEL_ARG_ADDRESS_PRIVATE            ? Sort::kValue
                                                                       : Sort::kPointer;
  parameter.may_read = access != CL_KERNEL_ARG_ACCESS_WRITE_ONLY;
  parameter.may_write =
      access != CL_KERNEL_ARG_ACCESS_READ_ONLY && space != CL_KERNEL_ARG_ADDRESS_CONSTANT &&
      (info<cl_bitfield>(query, CL_KERNEL_ARG_TYPE_QUALIFIER) & CL_KERNEL_ARG_TYPE_CONST) == 0;
  return parameter;
}

cl_kernel track(cl_kernel handle) {
  if (handle == nullptr) return nullptr;
  const auto signature = std::make_shared<Signature>();
  signature->name = text_info(next.clGetKernelInfo, handle, CL_KERNEL_FUNCTION_NAME);
  const auto count = info<cl_uint>(next.clGetKernelInfo, handle, CL_KERNEL_NUM_ARGS);
  for (cl_uint i = 0; i < count; ++i) signature->parameters.push_back(parameter_of(handle, i));
  const Lock lock(state().mutex);
  kernels[handle] = {signature, std::vector<Argument>(count)};
  return handle;
}

cl_int create_kernels(cl_program program, cl_uint capacity, cl_kernel* out, cl_uint* out_count) {
  cl_uint count = 0;
  const cl_int code = next.clCreateKernelsInProgram(program, capacity, out, &count);
  if (code != CL_SUCCESS) return code;
  if (out_count != nullptr) *out_count = count;
  for (cl_kernel kernel : std::span(out, out != nullptr ? count : 0)) track(kernel);
  return code;
}

cl_kernel clone_kernel(cl_kernel source, cl_int* code) {
  cl_kernel clone = next.clCloneKernel(source, code);
  const Lock lock(state().mutex);
  if (const auto found = kernels.find(source); clone != nullptr && found != kernels.end()) {
    (kernels[clone] = found->second).references = 1;
  }
  return clone;
}

void count_references(cl_kernel kernel, bool more) {
  const Lock lock(state().mutex);
  const auto found = kernels.find(kernel);
  if (found == kernels.end()) return;
  if (more) ++found->second.references;
  if (!more && --found->second.references == 0) kernels.erase(found);
}

// Whether a value may be, or may hold, an address.
bool holds_address(const Parameter& parameter, std::string_view value) {
  const auto& number = parameter.number;
  if (parameter.sort == Sort::kSampler || (number && !number->scalar.ends_with("long")))
    return false;
  const size_t lowest = number ? UINT32_MAX : UINT16_MAX;
  for (size_t word = 0; value.size() >= sizeof word; value.remove_prefix(sizeof word)) {
    std::memcpy(&word, value.data(), sizeof word);
    if (word > lowest && word < SIZE_MAX / 2 && is_mapped({word, word + 1})) return true;
  }
  return false;
}

Argument argument_of(const Parameter& parameter, size_t bytes, const void* value) {
  if (value == nullptr) return {bytes};
  const std::string_view given(static_cast<const char*>(value), bytes);
  if (parameter.sort != Sort::kValue && bytes == sizeof(cl_mem)) {
    cl_mem mem = nullptr;
    std::memcpy(&mem, value, bytes);
    if (const auto object = state().find(mem)) return {.is_object = true, .object = object};
    if (mem != nullptr && (parameter.sort == Sort::kPointer || parameter.sort == Sort::kImage))
      return {.is_opaque = true};
  }
  return {
      .bytes = bytes, .value = std::string(given), .is_opaque = holds_address(parameter, given)};
}

Argument svm_argument(const void* pointer) {
  const auto object = state().find_svm(pointer);
  if (!object) return {.bytes = sizeof(cl_mem), .is_opaque = pointer != nullptr};
  return {
      .is_object = true, .object = object, .offset = address_of(pointer) - address_of(object->svm)};
}

template <class Make>
cl_int record_argument(cl_int code, cl_kernel handle, cl_uint index, Make make) {
  const Lock lock(state().mutex);
  const auto found = kernels.find(handle);
  if (code == CL_SUCCESS && found != kernels.end() && index < found->second.arguments.size())
    found->second.arguments[index] = make(found->second.signature->parameters[index]);
  return code;
}

// Parameters' names and types are kept only if the build asks for them.
std::string with_info(const char* options) {
  return std::string(options != nullptr ? options : "").append(kInfoOption);
}

bool has_source(cl_program program) {
  size_t bytes = 0;
  next.clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, nullptr, &bytes);
  return bytes > 1;
}

cl_int build_info(cl_program program, cl_device_id device, cl_program_build_info name,
                  size_t capacity, void* out, size_t* out_bytes) {
  const auto query = [&](auto... rest) {
    return next.clGetProgramBuildInfo(program, device, name, rest...);
  };
  std::string options = name == CL_PROGRAM_BUILD_OPTIONS ? text_info(query) : "";
  // Drivers may trim the text.
  if (options == kInfoOption.substr(1)) options = kInfoOption;
  if (!options.ends_with(kInfoOption)) return query(capacity, out, out_bytes);
  options.resize(options.size() - kInfoOption.size());
  return tools::answer_bytes(options.c_str(), options.size() + 1, capacity, out, out_bytes);
}

}  // namespace

const Kernel* find_kernel(cl_kernel handle) {
  const auto found = kernels.find(handle);
  return found != kernels.end() ? &found->second : nullptr;
}

void make_opaque(cl_kernel handle) {
  if (const auto found = kernels.find(handle); found != kernels.end())
    found->second.is_opaque = true;
}

void install_kernel_hooks(cl_icd_dispatch& table) {
  using Notify = void (*)(cl_program, void*);
  table.clBuildProgram = [](cl_program program, cl_uint count, const cl_device_id* devices,
                            const char* options, Notify notify, void* data) {
    return next.clBuildProgram(program, count, devices,
                               has_source(program) ? with_info(options).c_str() : options, notify,
                               data);
  };
  table.clGetProgramBuildInfo = build_info;
  table.clCreateKernel = [](cl_program program, const char* name, cl_int* code) {
    return track(next.clCreateKernel(program, name, code));
  };
  table.clCreateKernelsInProgram = create_kernels;
  table.clCloneKernel = clone_kernel;
  table.clRetainKernel = [](cl_kernel kernel) {
    count_references(kernel, true);
    return next.clRetainKernel(kernel);
  };
  table.clReleaseKernel = [](cl_kernel kernel) {
    count_references(kernel, false);
    return next.clReleaseKernel(kernel);
  };
  table.clSetKernelArg = [](cl_kernel kernel, cl_uint index, size_t bytes, const void* value) {
    return record_argument(
        next.clSetKernelArg(kernel, index, bytes, value), kernel, index,
        [&](const Parameter& parameter) { return argument_of(parameter, bytes, value); });
  };
  table.clSetKernelArgSVMPointer = [](cl_kernel kernel, cl_uint index, const void* pointer) {
    return record_argument(next.clSetKernelArgSVMPointer(kernel, index, pointer), kernel, index,
                           [&](const Parameter&) { return svm_argument(pointer); });
  };
  table.clSetKernelExecInfo = [](cl_kernel kernel, auto... rest) {
    const cl_int code = next.clSetKernelExecInfo(kernel, rest...);
    const Lock lock(state().mutex);
    make_opaque(kernel);
    return code;
  };
}

}  // namespace zcopy::checker
