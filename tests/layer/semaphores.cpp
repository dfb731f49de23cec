// Imitates cl_khr_external_semaphore_sync_fd over whatever poll() can wait for.
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <map>
#include <string_view>
#include <thread>

#include "layer/layer.hpp"

// After the layer's header, which chooses the OpenCL version.
#include <CL/cl_ext.h>

struct _cl_semaphore_khr {
  int imported = -1;
  int exported = -1;
  bool is_exportable = false;
  bool is_binary = false;
};

namespace zcopy::test::semaphores {
namespace {

cl_icd_dispatch next;

cl_semaphore_khr create(cl_context /*context*/, const cl_semaphore_properties_khr* properties,
                        cl_int* code) {
  auto* semaphore = new _cl_semaphore_khr;
  for (; *properties != 0; properties += 2) {
    if (*properties == CL_SEMAPHORE_TYPE_KHR) {
      semaphore->is_binary = properties[1] == CL_SEMAPHORE_TYPE_BINARY_KHR;
    } else if (*properties == CL_SEMAPHORE_HANDLE_SYNC_FD_KHR) {
      semaphore->imported = static_cast<int>(properties[1]);
    } else if (*properties == CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR && properties[2] == 0) {
      semaphore->is_exportable = *++properties == CL_SEMAPHORE_HANDLE_SYNC_FD_KHR;
    } else {
      ++control().violations;
    }
  }
  if (!semaphore->is_binary) ++control().violations;
  ++control().semaphores;
  *code = CL_SUCCESS;
  return semaphore;
}

cl_int release(cl_semaphore_khr semaphore) {
  delete semaphore;
  return CL_SUCCESS;
}

cl_int wait(cl_command_queue queue, cl_uint /*count*/, const cl_semaphore_khr* semaphore,
            const cl_semaphore_payload_khr* /*payloads*/, cl_uint /*waits*/,
            const cl_event* /*wait_list*/, cl_event* event) {
  cl_context context = nullptr;
  next.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr);
  cl_event signalled = next.clCreateUserEvent(context, nullptr);
  const cl_int code = next.clEnqueueBarrierWithWaitList(queue, 1, &signalled, event);
  ++control().live_handles;
  std::thread([signalled, fd = (*semaphore)->imported] {
    pollfd query{fd, POLLIN, 0};
    poll(&query, 1, -1);
    if (close(fd) != 0) ++control().violations;
    next.clSetUserEventStatus(signalled, CL_COMPLETE);
    next.clReleaseEvent(signalled);
  }).detach();
  return code;
}

cl_int signal(cl_command_queue queue, cl_uint /*count*/, const cl_semaphore_khr* semaphore,
              const cl_semaphore_payload_khr* /*payloads*/, cl_uint waits,
              const cl_event* wait_list, cl_event* event) {
  const cl_int code = next.clEnqueueMarkerWithWaitList(queue, waits, wait_list, event);
  ++control().live_handles;
  next.clRetainEvent(*event);
  (*semaphore)->exported = eventfd(0, 0);
  std::thread([done = *event, fd = dup((*semaphore)->exported)] {
    next.clWaitForEvents(1, &done);
    next.clReleaseEvent(done);
    eventfd_write(fd, 1);
    close(fd);
  }).detach();
  return code;
}

cl_int get_handle(cl_semaphore_khr semaphore, cl_device_id /*device*/, cl_uint type,
                  size_t capacity, void* out, size_t* out_bytes) {
  if (!semaphore->is_exportable || semaphore->exported < 0 ||
      type != CL_SEMAPHORE_HANDLE_SYNC_FD_KHR)
    return CL_INVALID_VALUE;
  return tools::answer(semaphore->exported, capacity, out, out_bytes);
}

cl_int device_info(cl_device_id device, cl_device_info name, size_t capacity, void* out,
                   size_t* out_bytes) {
  if (name == CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR ||
      name == CL_DEVICE_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR)
    return tools::answer(cl_uint{CL_SEMAPHORE_HANDLE_SYNC_FD_KHR}, capacity, out, out_bytes);
  return next.clGetDeviceInfo(device, name, capacity, out, out_bytes);
}

void* extension_function(cl_platform_id platform, const char* name) {
  const std::map<std::string_view, void*> functions{
      {"clCreateSemaphoreWithPropertiesKHR", reinterpret_cast<void*>(create)},
      {"clReleaseSemaphoreKHR", reinterpret_cast<void*>(release)},
      {"clEnqueueWaitSemaphoresKHR", reinterpret_cast<void*>(wait)},
      {"clEnqueueSignalSemaphoresKHR", reinterpret_cast<void*>(signal)},
      {"clGetSemaphoreHandleForTypeKHR", reinterpret_cast<void*>(get_handle)}};
  const auto found = functions.find(name);
  return found != functions.end() ? found->second
                                  : next.clGetExtensionFunctionAddressForPlatform(platform, name);
}

}  // namespace

void install(cl_icd_dispatch& table) {
  next = table;
  table.clGetDeviceInfo = device_info;
  table.clGetExtensionFunctionAddressForPlatform = extension_function;
}

}  // namespace zcopy::test::semaphores
