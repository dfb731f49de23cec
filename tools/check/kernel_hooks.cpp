// Kernels: their parameters, their arguments and their launches.
#include <span>

#include "check/command.hpp"
#include "common/opencl_types.hpp"
#include "common/text.hpp"

namespace zcopy::check {
namespace {

using Lock = std::scoped_lock<std::mutex>;

constexpr std::string_view kInfoOption = " -cl-kernel-arg-info";

// With no argument information, as for some binaries, the defaults assume the least.
struct Parameter {
  std::string description;
  size_t alignment = 1;
  bool is_value = false;
  bool may_read = true;
  bool may_write = true;
  std::weak_ptr<Object> object;
};

struct Kernel {
  std::string name;
  std::vector<Parameter> parameters;
  size_t references = 1;
};

// Guarded by State::mutex.
auto& kernels = *new std::map<cl_kernel, Kernel>;

template <class Query>
std::string text_of(Query query) {
  size_t bytes = 0;
  if (query(0, nullptr, &bytes) != CL_SUCCESS) return "";
  std::vector<char> text(bytes + 1);
  query(bytes, text.data(), nullptr);
  return text.data();
}

Parameter describe(cl_kernel kernel, cl_uint index) {
  const auto text = [&](cl_kernel_arg_info name) {
    return text_of(
        [&](auto... rest) { return next.clGetKernelArgInfo(kernel, index, name, rest...); });
  };
  const auto number = [&](cl_kernel_arg_info name, auto value) {
    next.clGetKernelArgInfo(kernel, index, name, sizeof value, &value, nullptr);
    return value;
  };
  Parameter parameter;
  parameter.description = std::to_string(index);
  const std::string type = text(CL_KERNEL_ARG_TYPE_NAME);
  if (type.empty()) return parameter;

  parameter.description += " (" + type + " " + text(CL_KERNEL_ARG_NAME) + ")";
  const auto known = tools::number_type(type);
  parameter.is_value = known && !type.ends_with('*');
  if (known) parameter.alignment = known->alignment;
  const cl_uint access = number(CL_KERNEL_ARG_ACCESS_QUALIFIER, cl_uint{0});
  parameter.may_read = access != CL_KERNEL_ARG_ACCESS_WRITE_ONLY;
  parameter.may_write =
      access != CL_KERNEL_ARG_ACCESS_READ_ONLY &&
      number(CL_KERNEL_ARG_ADDRESS_QUALIFIER, cl_uint{0}) != CL_KERNEL_ARG_ADDRESS_CONSTANT &&
      (number(CL_KERNEL_ARG_TYPE_QUALIFIER, cl_bitfield{0}) & CL_KERNEL_ARG_TYPE_CONST) == 0;
  return parameter;
}

cl_kernel track(cl_kernel handle) {
  if (handle == nullptr) return nullptr;
  Kernel kernel;
  kernel.name = text_of(
      [&](auto... rest) { return next.clGetKernelInfo(handle, CL_KERNEL_FUNCTION_NAME, rest...); });
  cl_uint count = 0;
  next.clGetKernelInfo(handle, CL_KERNEL_NUM_ARGS, sizeof count, &count, nullptr);
  for (cl_uint i = 0; i < count; ++i) kernel.parameters.push_back(describe(handle, i));
  const Lock lock(state().mutex);
  kernels[handle] = std::move(kernel);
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
    kernels[clone] = {found->second.name, found->second.parameters};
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

cl_int record_argument(cl_int code, cl_kernel kernel, cl_uint index, cl_mem mem) {
  const Lock lock(state().mutex);
  const auto found = kernels.find(kernel);
  if (code == CL_SUCCESS && found != kernels.end() && index < found->second.parameters.size()) {
    Parameter& parameter = found->second.parameters[index];
    if (!parameter.is_value) parameter.object = state().find(mem);
  }
  return code;
}

cl_int set_argument(cl_kernel kernel, cl_uint index, size_t bytes, const void* value) {
  cl_mem mem = nullptr;
  const cl_int code = next.clSetKernelArg(kernel, index, bytes, value);
  if (code == CL_SUCCESS && value != nullptr && bytes == sizeof(cl_mem))
    std::memcpy(&mem, value, bytes);
  return record_argument(code, kernel, index, mem);
}

void check_alignment(const Command& command, const Parameter& parameter, const Object& object) {
  if (!object.family->is_wrapped || object.image) return;
  const size_t address = address_of(object.family->mirror->host()) + object.origin;
  if (address % parameter.alignment == 0) return;
  report(Kind::kMisalignedPointer, *object.subject, command.use(),
         tools::text("the host pointer is aligned to ", address & (~address + 1),
                     " bytes, and the argument's type needs ", parameter.alignment));
}

cl_int launch(const char* name, cl_kernel handle, cl_event* event,
              const std::function<cl_int(cl_event*)>& submit) {
  Command command(name, event);
  {
    const Lock lock(state().mutex);
    const auto kernel = kernels.find(handle);
    for (const Parameter& parameter :
         kernel != kernels.end() ? kernel->second.parameters : std::span<Parameter>()) {
      const std::shared_ptr<Object> object = parameter.object.lock();
      if (!object) continue;
      command.name_kernel(kernel->second.name, parameter.description);
      check_alignment(command, parameter, *object);
      if (parameter.may_read) command.check_host_writes(*object, object->whole());
      if (parameter.may_write && (object->flags() & CL_MEM_READ_ONLY) == 0) {
        command.writes(object, !parameter.may_read || (object->flags() & CL_MEM_WRITE_ONLY) != 0);
      } else {
        command.check_maps(object, false);
      }
    }
  }
  return command.submit(CL_FALSE, submit);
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
  std::string options = name == CL_PROGRAM_BUILD_OPTIONS ? text_of(query) : "";
  // Drivers may trim the text.
  if (options == kInfoOption.substr(1)) options = kInfoOption;
  if (!options.ends_with(kInfoOption)) return query(capacity, out, out_bytes);
  options.resize(options.size() - kInfoOption.size());
  return tools::answer_bytes(options.c_str(), options.size() + 1, capacity, out, out_bytes);
}

}  // namespace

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
  table.clSetKernelArg = set_argument;
  table.clSetKernelArgSVMPointer = [](cl_kernel kernel, cl_uint index, const void* pointer) {
    return record_argument(next.clSetKernelArgSVMPointer(kernel, index, pointer), kernel, index,
                           nullptr);
  };
  table.clEnqueueNDRangeKernel = [](cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                    const size_t* offset, const size_t* global, const size_t* local,
                                    cl_uint waits, const cl_event* wait_list, cl_event* out) {
    return launch("clEnqueueNDRangeKernel", kernel, out, [&](cl_event* event) {
      return next.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, waits,
                                         wait_list, event);
    });
  };
  table.clEnqueueTask = [](cl_command_queue queue, cl_kernel kernel, cl_uint waits,
                           const cl_event* wait_list, cl_event* out) {
    return launch("clEnqueueTask", kernel, out, [&](cl_event* event) {
      return next.clEnqueueTask(queue, kernel, waits, wait_list, event);
    });
  };
}

}  // namespace zcopy::check
