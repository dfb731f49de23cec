// Makes the device smaller or older than it is.
#include <memory>
#include <string_view>

#include "layer/layer.hpp"

namespace zcopy::test::limits {
namespace {

cl_icd_dispatch next;

cl_int device_info(cl_device_id device, cl_device_info name, size_t capacity, void* out,
                   size_t* out_bytes) {
  if (name == CL_DEVICE_MAX_MEM_ALLOC_SIZE && control().max_allocation > 0) {
    return tools::answer(cl_ulong{control().max_allocation}, capacity, out, out_bytes);
  }
  if (control().only_opencl_1_2) {
    constexpr std::string_view kVersion = "OpenCL 1.2 imitated";
    if (name == CL_DEVICE_VERSION)
      return tools::answer_bytes(kVersion.data(), kVersion.size() + 1, capacity, out, out_bytes);
    if (name == CL_DEVICE_EXTENSIONS) return tools::answer('\0', capacity, out, out_bytes);
    if (name > CL_DEVICE_PRINTF_BUFFER_SIZE) {
      ++control().violations;
      return CL_INVALID_VALUE;
    }
  }
  return next.clGetDeviceInfo(device, name, capacity, out, out_bytes);
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host,
                     cl_int* code) {
  if (control().max_allocation > 0 && bytes > control().max_allocation) {
    return tools::refuse_call(CL_INVALID_BUFFER_SIZE, code);
  }
  if ((flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR)) != 0 &&
      bytes > control().max_pinned) {
    return tools::refuse_call(CL_MEM_OBJECT_ALLOCATION_FAILURE, code);
  }
  if (control().max_in_all == 0) return next.clCreateBuffer(context, flags, bytes, host, code);

  if (control().bytes_in_all + bytes > control().max_in_all)
    return tools::refuse_call(CL_MEM_OBJECT_ALLOCATION_FAILURE, code);
  cl_mem mem = next.clCreateBuffer(context, flags, bytes, host, code);
  if (mem == nullptr) return nullptr;
  control().bytes_in_all += bytes;
  const auto give_back = [](cl_mem, void* size) {
    control().bytes_in_all -= *std::unique_ptr<size_t>(static_cast<size_t*>(size));
  };
  next.clSetMemObjectDestructorCallback(mem, give_back, new size_t(bytes));
  return mem;
}

}  // namespace

void install(cl_icd_dispatch& table) {
  next = table;
  table.clGetDeviceInfo = device_info;
  table.clCreateBuffer = create_buffer;
  table.clSVMAlloc = [](auto... arguments) -> void* {
    if (!control().only_opencl_1_2) return next.clSVMAlloc(arguments...);
    ++control().violations;
    return nullptr;
  };
}

}  // namespace zcopy::test::limits
