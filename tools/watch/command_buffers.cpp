#include "watch/command_buffers.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "watch/relay.hpp"
#include "watch/tool.hpp"

namespace zcopy::watch {
namespace {

// The extension's types have changed between versions of its header, and all but these stay opaque.
using Handle = void*;
using SyncPoint = cl_uint;
using Sizes = const size_t*;
using Properties = const cl_properties*;
constexpr cl_command_type kCommandBufferType = 0x12A8;

using Replay = std::function<cl_int(cl_command_queue, cl_uint, const cl_event*, cl_event*)>;

struct Recorded {
  cl_command_queue queue;  // Null for the buffer's own.
  std::vector<SyncPoint> after;
  std::optional<SyncPoint> point;
  Replay replay;
  bool is_barrier;
};

struct Buffer {
  std::vector<cl_command_queue> queues;
  std::vector<Recorded> commands{};
  size_t references = 1;
  bool is_final = false;
  bool is_trusted = true;
};

auto& buffers_mutex = *new Mutex;
auto& buffers = *new std::map<Handle, std::shared_ptr<Buffer>>;

// A program may use a command buffer on one thread at a time only while it records.
std::shared_ptr<Buffer> buffer_of(Handle handle) {
  const Lock lock(buffers_mutex);
  const auto found = buffers.find(handle);
  return found != buffers.end() ? found->second : nullptr;
}

// A recorded command keeps its arguments. These hold one, and give it back for each replay.
template <class Value>
auto keep(Value value) {
  return [value] { return value; };
}
auto keep(Sizes sizes, size_t count = 3) {
  return [kept = std::vector(sizes, sizes + (sizes != nullptr ? count : 0))] {
    return kept.empty() ? nullptr : kept.data();
  };
}
auto keep(cl_mem mem) {
  hooked->clRetainMemObject(mem);
  return [held = std::shared_ptr<_cl_mem>(mem, hooked->clReleaseMemObject)] { return held.get(); };
}
auto keep_bytes(const void* bytes, size_t count) {
  return [kept = std::string(static_cast<const char*>(bytes), count)] { return kept.data(); };
}

template <class Function, class... Kept>
Replay replay_of(Function function, Kept... kept) {
  return
      [=](cl_command_queue queue, auto... events) { return function(queue, kept()..., events...); };
}

// The last arguments of each call that records.
struct Links {
  cl_uint count;
  const SyncPoint* after;
  SyncPoint* point;
};

cl_int note(cl_int code, Handle handle, cl_command_queue queue, const Links& links,
            const std::function<Replay()>& make, bool is_barrier = false) {
  const auto buffer = buffer_of(handle);
  if (code != CL_SUCCESS || !buffer) return code;
  buffer->commands.push_back({queue,
                              {links.after, links.after + links.count},
                              links.point != nullptr ? std::optional(*links.point) : std::nullopt,
                              make(),
                              is_barrier});
  return code;
}

#define ZCOPY_LINK_TYPES cl_uint, const SyncPoint*, SyncPoint*, void**
#define ZCOPY_LINKS cl_uint count, const SyncPoint *after, SyncPoint *point, void **command

// From version 0.9.5 on, each call has a list of properties after the queue: `Listed` is then that.
template <class... Listed>
struct Recorders {
  template <class... Own>
  using Function = cl_int (*)(Handle, cl_command_queue, Listed..., Own..., ZCOPY_LINK_TYPES);

  // For a call whose own arguments are those of the clEnqueue function.
  template <auto Enqueue, class... Own>
  struct Like {
    static cl_int record(Function<Own...> drivers, Handle handle, cl_command_queue queue,
                         Listed... listed, Own... own, ZCOPY_LINKS) {
      return note(
          drivers(handle, queue, listed..., own..., count, after, point, command), handle, queue,
          {count, after, point}, [&] { return replay_of(hooked->*Enqueue, keep(own)...); },
          /*is_barrier=*/sizeof...(Own) == 0);
    }
  };

  static cl_int fill_buffer(Function<cl_mem, const void*, size_t, size_t, size_t> drivers,
                            Handle handle, cl_command_queue queue, Listed... listed, cl_mem mem,
                            const void* pattern, size_t pattern_bytes, size_t offset, size_t bytes,
                            ZCOPY_LINKS) {
    const cl_int code = drivers(handle, queue, listed..., mem, pattern, pattern_bytes, offset,
                                bytes, count, after, point, command);
    return note(code, handle, queue, {count, after, point}, [&] {
      return replay_of(hooked->clEnqueueFillBuffer, keep(mem), keep_bytes(pattern, pattern_bytes),
                       keep(pattern_bytes), keep(offset), keep(bytes));
    });
  }

  static cl_int fill_image(Function<cl_mem, const void*, Sizes, Sizes> drivers, Handle handle,
                           cl_command_queue queue, Listed... listed, cl_mem mem, const void* colour,
                           Sizes origin, Sizes region, ZCOPY_LINKS) {
    const cl_int code = drivers(handle, queue, listed..., mem, colour, origin, region, count, after,
                                point, command);
    return note(code, handle, queue, {count, after, point}, [&] {
      const bool is_depth =
          info<cl_image_format>(next.clGetImageInfo, mem, CL_IMAGE_FORMAT).image_channel_order ==
          CL_DEPTH;
      return replay_of(hooked->clEnqueueFillImage, keep(mem),
                       keep_bytes(colour, sizeof(cl_float) * (is_depth ? 1 : 4)), keep(origin),
                       keep(region));
    });
  }

  static cl_int fill_svm(Function<void*, const void*, size_t, size_t> drivers, Handle handle,
                         cl_command_queue queue, Listed... listed, void* to, const void* pattern,
                         size_t pattern_bytes, size_t bytes, ZCOPY_LINKS) {
    const cl_int code = drivers(handle, queue, listed..., to, pattern, pattern_bytes, bytes, count,
                                after, point, command);
    return note(code, handle, queue, {count, after, point}, [&] {
      return replay_of(hooked->clEnqueueSVMMemFill, keep(to), keep_bytes(pattern, pattern_bytes),
                       keep(pattern_bytes), keep(bytes));
    });
  }

  static cl_int copy_svm(Function<void*, const void*, size_t> drivers, Handle handle,
                         cl_command_queue queue, Listed... listed, void* to, const void* from,
                         size_t bytes, ZCOPY_LINKS) {
    const cl_int code =
        drivers(handle, queue, listed..., to, from, bytes, count, after, point, command);
    return note(code, handle, queue, {count, after, point}, [&] {
      return replay_of(hooked->clEnqueueSVMMemcpy, keep(CL_FALSE), keep(to), keep(from),
                       keep(bytes));
    });
  }

  static void* relay(std::string_view name, void* drivers) {
    using Table = cl_icd_dispatch;
    const std::map<std::string_view, void* (*)(void*)> relays{
        {"clCommandBarrierWithWaitListKHR",
         Relay<Like<&Table::clEnqueueBarrierWithWaitList>::record>::to},
        {"clCommandCopyBufferKHR", Relay<Like<&Table::clEnqueueCopyBuffer, cl_mem, cl_mem, size_t,
                                              size_t, size_t>::record>::to},
        {"clCommandCopyBufferRectKHR",
         Relay<Like<&Table::clEnqueueCopyBufferRect, cl_mem, cl_mem, Sizes, Sizes, Sizes, size_t,
                    size_t, size_t, size_t>::record>::to},
        {"clCommandCopyBufferToImageKHR", Relay<Like<&Table::clEnqueueCopyBufferToImage, cl_mem,
                                                     cl_mem, size_t, Sizes, Sizes>::record>::to},
        {"clCommandCopyImageKHR",
         Relay<Like<&Table::clEnqueueCopyImage, cl_mem, cl_mem, Sizes, Sizes, Sizes>::record>::to},
        {"clCommandCopyImageToBufferKHR", Relay<Like<&Table::clEnqueueCopyImageToBuffer, cl_mem,
                                                     cl_mem, Sizes, Sizes, size_t>::record>::to},
        {"clCommandFillBufferKHR", Relay<fill_buffer>::to},
        {"clCommandFillImageKHR", Relay<fill_image>::to},
        {"clCommandSVMMemFillKHR", Relay<fill_svm>::to},
        {"clCommandSVMMemcpyKHR", Relay<copy_svm>::to}};
    return relays.contains(name) ? relays.at(name)(drivers) : nullptr;
  }
};

// A clone keeps the arguments that are set now.
cl_int record_launch(
    Recorders<Properties>::Function<cl_kernel, cl_uint, Sizes, Sizes, Sizes> drivers, Handle handle,
    cl_command_queue queue, Properties properties, cl_kernel kernel, cl_uint dimensions,
    Sizes offset, Sizes global, Sizes local, ZCOPY_LINKS) {
  const cl_int code = drivers(handle, queue, properties, kernel, dimensions, offset, global, local,
                              count, after, point, command);
  return note(code, handle, queue, {count, after, point}, [&] {
    const std::shared_ptr<_cl_kernel> clone(hooked->clCloneKernel(kernel, nullptr),
                                            hooked->clReleaseKernel);
    if (!clone) distrust_command_buffer(handle);
    return replay_of(
        hooked->clEnqueueNDRangeKernel,
        [clone, held = tool->hold_arguments(clone.get())] { return clone.get(); }, keep(dimensions),
        keep(offset, dimensions), keep(global, dimensions), keep(local, dimensions));
  });
}

Handle create_buffer(Handle (*drivers)(cl_uint, const cl_command_queue*, Properties, cl_int*),
                     cl_uint count, const cl_command_queue* queues, Properties properties,
                     cl_int* code) {
  Handle handle = drivers(count, queues, properties, code);
  if (handle == nullptr) return nullptr;
  tool->count_command_buffer(handle, /*is_made=*/true);
  const Lock lock(buffers_mutex);
  buffers[handle] = std::make_shared<Buffer>(Buffer{{queues, queues + count}});
  return handle;
}

cl_int finalize_buffer(cl_int (*drivers)(Handle), Handle handle) {
  const cl_int code = drivers(handle);
  if (const auto buffer = buffer_of(handle); buffer && code == CL_SUCCESS) buffer->is_final = true;
  return code;
}

template <int Change>
cl_int count_buffer(cl_int (*drivers)(Handle), Handle handle) {
  // This reference puts off releasing the commands' objects until the lock is free.
  const auto buffer = buffer_of(handle);
  std::unique_lock lock(buffers_mutex);
  const bool is_last = buffer && (buffer->references += Change) == 0;
  if (is_last) buffers.erase(handle);
  lock.unlock();
  if (is_last) tool->count_command_buffer(handle, /*is_made=*/false);
  return drivers(handle);
}

// A first marker stands for the wait list, and a last one for the whole buffer.
cl_int replay_buffer(const Buffer& buffer, std::span<const cl_command_queue> queues,
                     const Enqueue& at) {
  std::vector<cl_event> events(1);
  cl_int code =
      hooked->clEnqueueMarkerWithWaitList(queues[0], at.waits, at.wait_list, events.data());
  if (code != CL_SUCCESS) return code;
  std::map<SyncPoint, cl_event> points;
  for (const Recorded& command : buffer.commands) {
    std::vector<cl_event> after{events[0]};
    for (const SyncPoint point : command.after) {
      if (points.contains(point)) after.push_back(points[point]);
    }
    // A barrier with no list follows all that was recorded before it.
    if (command.is_barrier && command.after.empty()) after = events;
    const size_t place = std::ranges::find(buffer.queues, command.queue) - buffer.queues.begin();
    cl_event event = nullptr;
    code = command.replay(queues[place % queues.size()], after.size(), after.data(), &event);
    if (code != CL_SUCCESS) break;
    events.push_back(event);
    if (command.point) points[*command.point] = event;
  }
  if (code == CL_SUCCESS)
    code = hooked->clEnqueueMarkerWithWaitList(queues[0], events.size(), events.data(), at.event);
  if (code == CL_SUCCESS && at.event != nullptr) tool->disguise(*at.event, kCommandBufferType);
  for (cl_event event : events) hooked->clReleaseEvent(event);
  return code;
}

cl_int enqueue_buffer(cl_int (*drivers)(cl_uint, cl_command_queue*, Handle, cl_uint,
                                        const cl_event*, cl_event*),
                      cl_uint count, cl_command_queue* queues, Handle handle, cl_uint waits,
                      const cl_event* wait_list, cl_event* event) {
  const auto submit = [&] { return drivers(count, queues, handle, waits, wait_list, event); };
  const auto buffer = buffer_of(handle);
  // The driver is left to refuse these.
  if (!buffer || !buffer->is_final || count != (queues != nullptr ? buffer->queues.size() : 0))
    return submit();
  const std::span used(queues != nullptr ? queues : buffer->queues.data(), buffer->queues.size());
  if (buffer->is_trusted) return replay_buffer(*buffer, used, {used[0], waits, wait_list, event});
  cl_int code = CL_SUCCESS;
  tool->call_unknown("clEnqueueCommandBufferKHR", used[0], [&] { code = submit(); });
  return code;
}

bool lists_properties(cl_platform_id platform) {
  cl_uint count = 0;
  next.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
  std::vector<cl_device_id> devices(count);
  next.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr);
  return std::ranges::any_of(devices, [](cl_device_id device) {
    return std::ranges::any_of(
        list_info<cl_name_version>(next.clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS_WITH_VERSION),
        [](const cl_name_version& extension) {
          return extension.name == std::string_view("cl_khr_command_buffer") &&
                 extension.version >= CL_MAKE_VERSION(0, 9, 5);
        });
  });
}

}  // namespace

void* command_buffer_function(cl_platform_id platform, std::string_view name, void* drivers) {
  if (name == "clCreateCommandBufferKHR") return Relay<create_buffer>::to(drivers);
  if (name == "clFinalizeCommandBufferKHR") return Relay<finalize_buffer>::to(drivers);
  if (name == "clRetainCommandBufferKHR") return Relay<count_buffer<1>>::to(drivers);
  if (name == "clReleaseCommandBufferKHR") return Relay<count_buffer<-1>>::to(drivers);
  if (name == "clEnqueueCommandBufferKHR") return Relay<enqueue_buffer>::to(drivers);
  if (name == "clCommandNDRangeKernelKHR") return Relay<record_launch>::to(drivers);
  if (!name.starts_with("clCommand") || platform == nullptr) return nullptr;
  return lists_properties(platform) ? Recorders<Properties>::relay(name, drivers)
                                    : Recorders<>::relay(name, drivers);
}

void distrust_command_buffer(void* handle) {
  if (const auto buffer = buffer_of(handle)) buffer->is_trusted = false;
}

}  // namespace zcopy::watch
