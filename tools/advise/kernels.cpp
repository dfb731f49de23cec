#include "advise/kernels.hpp"

#include <unordered_map>

#include "advise/ledger.hpp"

namespace zcopy::advise {
namespace {

auto& kernels = *new std::unordered_map<cl_kernel, Kernel>;

template <class Change>
void change_kernel(cl_kernel handle, Change change) {
  const Lock lock(advice_mutex);
  if (const auto found = kernels.find(handle); found != kernels.end()) change(found->second);
}

cl_kernel add_kernel(cl_kernel handle) {
  if (handle == nullptr) return nullptr;
  const std::string name =
      is_tracing() ? text_info(next.clGetKernelInfo, handle, CL_KERNEL_FUNCTION_NAME) : "";
  const Lock lock(advice_mutex);
  kernels[handle] = {number_of_name(name)};
  return handle;
}

// A number of a handle's size cannot be told from one, unless it is small or odd.
bool may_be_handle(size_t value) { return value > 1 << 20 && value % alignof(void*) == 0; }

void note_argument(cl_kernel handle, cl_uint index, const Memory* memory, size_t value) {
  change_kernel(handle, [&](Kernel& kernel) {
    if (index >= kernel.arguments.size()) kernel.arguments.resize(index + 1);
    Kernel::Argument& argument = kernel.arguments[index];
    argument.object = memory != nullptr ? object_of(*memory) : nullptr;
    argument.is_foreign = !argument.object && may_be_handle(value);
  });
}

// Loops set the same arguments for each launch. A handle is an object's own until that is released,
// and a child's may be another's at any time.
bool is_set_already(cl_kernel handle, cl_uint index, cl_mem mem) {
  const Lock lock(advice_mutex);
  const Kernel* kernel = find_kernel(handle);
  if (kernel == nullptr || index >= kernel->arguments.size()) return false;
  const Object* object = kernel->arguments[index].object.get();
  return object != nullptr && object->mem == mem && mem != nullptr && object->handles > 0;
}

cl_int set_argument(cl_kernel handle, cl_uint index, size_t bytes, const void* value) {
  const cl_int code = next.clSetKernelArg(handle, index, bytes, value);
  if (code != CL_SUCCESS || bytes != sizeof(cl_mem)) return code;
  cl_mem mem = nullptr;
  if (value != nullptr) std::memcpy(&mem, value, bytes);
  if (is_set_already(handle, index, mem)) return code;
  note_argument(handle, index, may_be_handle(address_of(mem)) ? find_memory(mem).get() : nullptr,
                address_of(mem));
  return code;
}

cl_kernel clone_kernel(cl_kernel source, cl_int* code) {
  cl_kernel clone = next.clCloneKernel(source, code);
  const Lock lock(advice_mutex);
  const Kernel* original = find_kernel(source);
  if (clone == nullptr || original == nullptr) return clone;
  Kernel copy = *original;
  copy.references = 1;
  kernels[clone] = std::move(copy);
  return clone;
}

}  // namespace

const Kernel* find_kernel(cl_kernel handle) {
  const auto found = kernels.find(handle);
  return found != kernels.end() ? &found->second : nullptr;
}

void note_pointer_argument(cl_kernel handle, cl_uint index, const void* pointer) {
  note_argument(handle, index, memory_at(pointer).get(), address_of(pointer));
}

void install_kernel_hooks(cl_icd_dispatch& table) {
  table.clCreateKernel = [](auto... all) { return add_kernel(next.clCreateKernel(all...)); };
  table.clCreateKernelsInProgram = [](auto... all) { return create_kernels(all..., add_kernel); };
  table.clCloneKernel = clone_kernel;
  table.clRetainKernel = [](cl_kernel handle) {
    const cl_int code = next.clRetainKernel(handle);
    if (code == CL_SUCCESS) change_kernel(handle, [](Kernel& kernel) { ++kernel.references; });
    return code;
  };
  table.clReleaseKernel = [](cl_kernel handle) {
    change_kernel(handle, [&](Kernel& kernel) {
      if (--kernel.references == 0) kernels.erase(handle);
    });
    return next.clReleaseKernel(handle);
  };
  table.clSetKernelArg = set_argument;
  table.clSetKernelArgSVMPointer = [](cl_kernel handle, cl_uint index, const void* pointer) {
    const cl_int code = next.clSetKernelArgSVMPointer(handle, index, pointer);
    if (code == CL_SUCCESS) note_pointer_argument(handle, index, pointer);
    return code;
  };
  table.clSetKernelExecInfo = [](cl_kernel handle, auto... rest) {
    const cl_int code = next.clSetKernelExecInfo(handle, rest...);
    if (code == CL_SUCCESS)
      change_kernel(handle, [](Kernel& kernel) { kernel.has_other_pointers = true; });
    return code;
  };
}

}  // namespace zcopy::advise
