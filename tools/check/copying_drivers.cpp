#include "check/copying_drivers.hpp"

#include <algorithm>

#include "check/command.hpp"
#include "check/window.hpp"

namespace zcopy::checker {
namespace {

bool shows_a_fill(cl_context context, cl_device_id device) {
  const size_t bytes = page_size();
  auto* page = static_cast<char*>(std::aligned_alloc(bytes, bytes));
  if (page == nullptr) return false;
  std::memset(page, 0, bytes);
  cl_mem mem = next.clCreateBuffer(context, CL_MEM_USE_HOST_PTR, bytes, page, nullptr);
  if (mem == nullptr) {
    std::free(page);
    return false;
  }
  next.clSetMemObjectDestructorCallback(
      mem, [](cl_mem, void* block) { std::free(block); }, page);
  cl_command_queue queue = next.clCreateCommandQueue(context, device, 0, nullptr);
  const char one = 1;
  const bool shows =
      queue != nullptr &&
      next.clEnqueueFillBuffer(queue, mem, &one, 1, 0, bytes, 0, nullptr, nullptr) == CL_SUCCESS &&
      await_turn(queue, 0, nullptr, patience()) && *page == one;
  if (queue != nullptr) next.clReleaseCommandQueue(queue);
  next.clReleaseMemObject(mem);
  return shows;
}

struct Relay {
  std::shared_ptr<Mirror> mirror;
  Spans offsets;
  cl_event done;

  static void run(cl_event /*turn*/, cl_int status, void* self) {
    const std::unique_ptr<Relay> relay(static_cast<Relay*>(self));
    if (status == CL_COMPLETE)
      copy_spans(relay->mirror->device(), relay->mirror->host(), relay->offsets);
    next.clSetUserEventStatus(relay->done, status);
    next.clReleaseEvent(relay->done);
  }
};

std::shared_ptr<Mirror> mirror_to_relay(const Spans& addresses) {
  const Lock lock(state().mutex);
  if (addresses.empty() || !is_incoming(addresses)) return nullptr;
  for (const auto& [mem, object] : state().objects) {
    const std::shared_ptr<Mirror>& mirror = object->family->mirror;
    if (mirror && !mirror->shows_device && mirror->addresses(mirror->extent()).covers(addresses))
      return mirror;
  }
  return nullptr;
}

}  // namespace

bool has_only_cpus(cl_context context) {
  return std::ranges::all_of(devices_of(context), [](cl_device_id device) {
    return (info<cl_device_type>(next.clGetDeviceInfo, device, CL_DEVICE_TYPE) &
            CL_DEVICE_TYPE_CPU) != 0;
  });
}

bool works_in_place(cl_context context) {
  static auto& measured = *new std::map<cl_device_id, bool>;
  return has_only_cpus(context) &&
         std::ranges::all_of(devices_of(context), [&](cl_device_id device) {
           {
             const Lock lock(state().mutex);
             if (measured.contains(device)) return measured[device];
           }
           const bool shows = shows_a_fill(context, device);
           const Lock lock(state().mutex);
           return measured[device] = shows;
         });
}

cl_int write_in_turn(const Enqueue& enqueue, const void* source, const Spans& addresses,
                     const Write& write) {
  const std::shared_ptr<Mirror> mirror = mirror_to_relay(addresses);
  if (!mirror) return write(source, enqueue);
  cl_event turn = nullptr;
  cl_int code =
      next.clEnqueueMarkerWithWaitList(enqueue.queue, enqueue.waits, enqueue.wait_list, &turn);
  if (code != CL_SUCCESS) return code;
  cl_event done = next.clCreateUserEvent(
      info<cl_context>(next.clGetCommandQueueInfo, enqueue.queue, CL_QUEUE_CONTEXT), &code);
  if (code == CL_SUCCESS) {
    next.clRetainEvent(done);
    auto* relay = new Relay{mirror, mirror->offsets(addresses), done};
    code = next.clSetEventCallback(turn, CL_COMPLETE, Relay::run, relay);
    if (code != CL_SUCCESS) Relay::run(turn, code, relay);
    next.clFlush(enqueue.queue);
    const size_t moved =
        address_of(source) - address_of(mirror->host()) + address_of(mirror->device());
    if (code == CL_SUCCESS)
      code = write(pointer_to(moved), {enqueue.queue, 1, &done, enqueue.event});
    next.clReleaseEvent(done);
  }
  next.clReleaseEvent(turn);
  return code;
}

}  // namespace zcopy::checker
