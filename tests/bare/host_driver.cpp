#include "bare/host_driver.hpp"

#include <list>
#include <map>
#include <string_view>
#include <vector>

#include "common/layer_entry.hpp"

namespace zcopy::test {
namespace {

using tools::answer;

// There is one platform, one device, one context, one queue and one event.
template <class Handle>
Handle the(cl_int* code = nullptr) {
  static int object = 0;
  if (code != nullptr) *code = CL_SUCCESS;
  return reinterpret_cast<Handle>(&object);
}

template <class Handle>
cl_int list_one(Handle* out, cl_uint* count) {
  if (out != nullptr) *out = the<Handle>();
  if (count != nullptr) *count = 1;
  return CL_SUCCESS;
}

// The names of all objects' queries are distinct.
cl_int info(void* /*object*/, cl_uint name, size_t capacity, void* out, size_t* out_bytes) {
  const auto give = [&](auto value) { return answer(value, capacity, out, out_bytes); };
  const auto text = [&](std::string_view value) {
    return tools::answer_bytes(value.data(), value.size() + 1, capacity, out, out_bytes);
  };
  switch (name) {
    case CL_PLATFORM_NAME:
    case CL_DEVICE_NAME:
      return text("host stand-in");
    case CL_DEVICE_VERSION:
    case CL_DRIVER_VERSION:
      return text("OpenCL 1.2 ");
    case CL_DEVICE_EXTENSIONS:
      return text("");
    case CL_DEVICE_TYPE:
      return give(cl_device_type{CL_DEVICE_TYPE_CPU});
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
      return give(cl_bool{CL_TRUE});
    case CL_DEVICE_MEM_BASE_ADDR_ALIGN:
    case CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE:
      return give(cl_uint{64});
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
      return give(cl_ulong{1} << 33);
    case CL_DEVICE_PLATFORM:
      return give(the<cl_platform_id>());
    case CL_CONTEXT_DEVICES:
    case CL_QUEUE_DEVICE:
      return give(the<cl_device_id>());
    case CL_QUEUE_CONTEXT:
      return give(the<cl_context>());
    case CL_QUEUE_PROPERTIES:
      return give(cl_command_queue_properties{0});
    case CL_EVENT_COMMAND_QUEUE:
      return give(the<cl_command_queue>());
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
      return give(cl_int{CL_COMPLETE});
    default:
      return CL_INVALID_VALUE;
  }
}

// A cl_mem is the address of its first byte.
cl_mem create_buffer(cl_context, cl_mem_flags flags, size_t bytes, void* host, cl_int* code) {
  static std::list<std::vector<char>> blocks;
  if (code != nullptr) *code = CL_SUCCESS;
  if ((flags & CL_MEM_USE_HOST_PTR) != 0) return static_cast<cl_mem>(host);
  void* block = blocks.emplace_back(bytes).data();
  if (host != nullptr) std::memcpy(block, host, bytes);
  return static_cast<cl_mem>(block);
}

cl_int done(cl_command_queue, cl_uint, const cl_event*, cl_event* event) {
  return list_one(event, nullptr);
}

cl_int move(char* to, const char* from, size_t bytes, cl_event* event) {
  if (to != from) std::memmove(to, from, bytes);
  return list_one(event, nullptr);
}

template <class Function>
void* address(Function function) {
  return reinterpret_cast<void*>(+function);
}

}  // namespace

void* find_host_function(const char* name, void* /*unused*/) {
  using Waits = const cl_event*;
  static const std::map<std::string_view, void*> functions{
      {"clGetPlatformIDs",
       address([](cl_uint, cl_platform_id* out, cl_uint* count) { return list_one(out, count); })},
      {"clGetDeviceIDs", address([](void*, cl_device_type, cl_uint, cl_device_id* out,
                                    cl_uint* count) { return list_one(out, count); })},
      {"clCreateContext", address([](void*, cl_uint, void*, void*, void*, cl_int* code) {
         return the<cl_context>(code);
       })},
      {"clCreateCommandQueue", address([](void*, void*, cl_bitfield, cl_int* code) {
         return the<cl_command_queue>(code);
       })},
      {"clCreateBuffer", address(create_buffer)},
      {"clSetKernelArg", address([](void*, cl_uint, size_t, void*) { return CL_INVALID_KERNEL; })},
      {"clWaitForEvents", address([](cl_uint, Waits) { return CL_SUCCESS; })},
      {"clEnqueueMarkerWithWaitList", address(done)},
      {"clEnqueueBarrierWithWaitList", address(done)},
      {"clEnqueueReadBuffer",
       address([](void*, char* mem, cl_bool, size_t offset, size_t bytes, char* to, cl_uint, Waits,
                  cl_event* event) { return move(to, mem + offset, bytes, event); })},
      {"clEnqueueWriteBuffer",
       address([](void*, char* mem, cl_bool, size_t offset, size_t bytes, char* from, cl_uint,
                  Waits, cl_event* event) { return move(mem + offset, from, bytes, event); })},
      {"clEnqueueCopyBuffer",
       address([](void*, char* from, char* to, size_t from_offset, size_t to_offset, size_t bytes,
                  cl_uint, Waits, cl_event* event) {
         return move(to + to_offset, from + from_offset, bytes, event);
       })},
      {"clEnqueueMapBuffer", address([](void*, char* mem, cl_bool, cl_map_flags, size_t offset,
                                        size_t, cl_uint, Waits, cl_event* event, cl_int* code) {
         *code = list_one(event, nullptr);
         return mem + offset;
       })},
      {"clEnqueueUnmapMemObject", address([](void*, void*, void*, cl_uint, Waits, cl_event* event) {
         return list_one(event, nullptr);
       })}};
  const std::string_view wanted = name;
  if (functions.contains(wanted)) return functions.at(wanted);
  if (wanted.ends_with("Info") && !wanted.starts_with("clGetKernel")) return address(info);
  if (wanted.starts_with("clRetain") || wanted.starts_with("clRelease") || wanted == "clFlush" ||
      wanted == "clFinish")
    return address([](void*) { return CL_SUCCESS; });
  return nullptr;
}

}  // namespace zcopy::test
