#include "check/kernels/arguments.hpp"

#include "check/handles/errors.hpp"
#include "check/handles/leaks.hpp"

namespace zcopy::checker {
namespace {

auto& kernels_mutex = *new Mutex;
auto& kernels = *new std::map<cl_kernel, Kernel>;

template <class Change>
void change_kernel(cl_kernel handle, Change change) {
  const Lock lock(kernels_mutex);
  if (const auto found = kernels.find(handle); found != kernels.end()) change(found->second);
}

void add_kernel(cl_kernel handle, Kernel kernel) {
  made(handle, "kernel");
  const Lock lock(kernels_mutex);
  kernels[handle] = std::move(kernel);
}

cl_kernel track(cl_kernel handle, cl_program program) {
  if (handle == nullptr) return nullptr;
  add_kernel(
      handle,
      {text_info(next.clGetKernelInfo, handle, CL_KERNEL_FUNCTION_NAME), program_of(program),
       std::vector<Argument>(info<cl_uint>(next.clGetKernelInfo, handle, CL_KERNEL_NUM_ARGS))});
  return handle;
}

cl_int release_kernel(cl_kernel handle) {
  // It is destroyed after the lock is free, as that may call the driver.
  std::map<cl_kernel, Kernel>::node_type last;
  if (count_released(handle)) {
    const Lock lock(kernels_mutex);
    last = kernels.extract(handle);
  }
  return next.clReleaseKernel(handle);
}

cl_int note_argument(const char* call, cl_int code, cl_kernel handle, cl_uint index,
                     Argument given) {
  const Stack where = code != CL_SUCCESS ? Stack::here() : Stack();
  if (code != CL_SUCCESS) note_failure({call, where}, code);
  change_kernel(handle, [&](Kernel& kernel) {
    if (index >= kernel.arguments.size()) return;
    if (code == CL_SUCCESS) kernel.arguments[index] = std::move(given);
    if (code != CL_SUCCESS) kernel.arguments[index].failure = {where, code};
  });
  return code;
}

cl_int set_argument(cl_kernel handle, cl_uint index, size_t bytes, const void* value) {
  const cl_int code = next.clSetKernelArg(handle, index, bytes, value);
  Argument given{.is_set = true, .bytes = bytes};
  if (code == CL_SUCCESS && value != nullptr)
    given.value.assign(static_cast<const char*>(value), bytes);
  given.memory = find_memory(given.handle());
  return note_argument("clSetKernelArg", code, handle, index, std::move(given));
}

cl_int set_exec_info(cl_kernel handle, cl_kernel_exec_info name, size_t bytes, const void* value) {
  const cl_int code = next.clSetKernelExecInfo(handle, name, bytes, value);
  change_kernel(handle, [&](Kernel& kernel) {
    if (code == CL_SUCCESS)
      kernel.settings[name].assign(static_cast<const char*>(value), value != nullptr ? bytes : 0);
  });
  return code;
}

}  // namespace

cl_mem Argument::handle() const {
  cl_mem mem = nullptr;
  if (value.size() == sizeof(cl_mem)) std::memcpy(&mem, value.data(), value.size());
  return mem;
}

cl_int Argument::apply(cl_kernel kernel, cl_uint index) const {
  if (set_pointer != nullptr) return set_pointer(kernel, index, pointer);
  return next.clSetKernelArg(kernel, index, bytes, value.empty() ? nullptr : value.data());
}

// A new one for each launch costs a microsecond, and no two threads ever set the same one's
// arguments. NVIDIA also cannot switch an argument between a cl_mem and a pointer.
std::shared_ptr<_cl_kernel> Kernel::remake(cl_program from) const {
  cl_kernel handle = next.clCreateKernel(from, name.c_str(), nullptr);
  if (handle == nullptr) return nullptr;
  std::shared_ptr<_cl_kernel> kernel(handle, next.clReleaseKernel);
  for (cl_uint index = 0; const Argument& argument : arguments) {
    if (argument.apply(handle, index++) != CL_SUCCESS) return nullptr;
  }
  for (const auto& [setting, value] : settings) {
    if (next.clSetKernelExecInfo(handle, setting, value.size(), value.data()) != CL_SUCCESS)
      return nullptr;
  }
  return kernel;
}

std::optional<Kernel> copy_of_kernel(cl_kernel handle) {
  std::optional<Kernel> copy;
  change_kernel(handle, [&](const Kernel& kernel) { copy = kernel; });
  return copy;
}

cl_int set_pointer_argument(SetPointer set, cl_kernel kernel, cl_uint index, const void* pointer) {
  return note_argument(
      "setting a pointer argument", set(kernel, index, pointer), kernel, index,
      {.is_set = true, .set_pointer = set, .pointer = pointer, .memory = memory_at(pointer)});
}

void name_argument(cl_kernel kernel, cl_uint index, const char* name, size_t offset, size_t bytes) {
  change_kernel(kernel, [&](Kernel& known) {
    if (index < known.arguments.size())
      known.arguments[index].tensor = {name != nullptr ? name : "", offset, bytes};
  });
}

void distrust_kernel(cl_kernel handle, const char* function) {
  change_kernel(handle, [&](Kernel& kernel) { kernel.distrusted_by = function; });
}

std::shared_ptr<void> retain_arguments(cl_kernel handle) {
  const auto held = std::make_shared<std::vector<std::shared_ptr<_cl_mem>>>();
  const std::optional<Kernel> kernel = copy_of_kernel(handle);
  if (!kernel) return nullptr;
  for (const Argument& argument : kernel->arguments) {
    cl_mem mem = argument.handle();
    if (argument.memory && find_memory(mem) == argument.memory &&
        hooked->clRetainMemObject(mem) == CL_SUCCESS)
      held->emplace_back(mem, hooked->clReleaseMemObject);
  }
  return held;
}

void install_kernel_hooks(cl_icd_dispatch& table) {
  table.clCreateKernel = [](cl_program program, const char* name, cl_int* code) {
    return track(next.clCreateKernel(program, name, code), program);
  };
  table.clCreateKernelsInProgram = [](cl_program program, auto... rest) {
    return create_kernels(program, rest..., [&](cl_kernel kernel) { track(kernel, program); });
  };
  table.clCloneKernel = [](cl_kernel source, cl_int* code) {
    cl_kernel clone = next.clCloneKernel(source, code);
    if (auto kernel = copy_of_kernel(source); kernel && clone != nullptr)
      add_kernel(clone, std::move(*kernel));
    return clone;
  };
  table.clReleaseKernel = release_kernel;
  table.clSetKernelArg = set_argument;
  table.clSetKernelArgSVMPointer = [](cl_kernel kernel, cl_uint index, const void* pointer) {
    return set_pointer_argument(next.clSetKernelArgSVMPointer, kernel, index, pointer);
  };
  table.clSetKernelExecInfo = set_exec_info;
}

}  // namespace zcopy::checker
