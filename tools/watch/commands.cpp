// Makes commands of the calls that are no transfers: launches, markers, and objects changing hands.
#include <algorithm>
#include <span>

#include "watch/tool.hpp"

namespace zcopy::watch {
namespace {

using Type = Command::Type;

#define ZCOPY_PLAIN(name, type) \
  table.name = [](auto... all) { return tool->run(command_of(#name, type, next.name, all...)); }
#define ZCOPY_HAND_OVER(name, type)                                                               \
  table.name = [](auto queue, cl_uint count, const cl_mem* objects, auto... events) {             \
    return hand_over(command_of(#name, type, next.name, queue, count, objects, events...), count, \
                     objects);                                                                    \
  }

bool is_recordable(cl_command_queue queue) {
  constexpr cl_command_queue_properties kRecordable = 1U << 30;
  return (info<cl_command_queue_properties>(next.clGetCommandQueueInfo, queue,
                                            CL_QUEUE_PROPERTIES) &
          kRecordable) != 0;
}

// The command holds a reference to `launch`, as a copy of it would be allocated.
template <class Launch>
cl_int run_launch(const char* name, const Enqueue& at, cl_kernel kernel, const Grid& grid,
                  const Launch& launch) {
  const Command command{.name = name,
                        .type = Type::kLaunch,
                        .at = at,
                        .submit = [&](cl_event* event) { return launch(kernel, event); },
                        .kernel = kernel,
                        .grid = grid,
                        .launch = std::cref(launch)};
  if (!is_recordable(at.queue)) return tool->run(command);
  const cl_int code = launch(kernel, at.event);
  if (code == CL_SUCCESS) tool->note_recorded(command);
  return code;
}

void install_launches(cl_icd_dispatch& table) {
  table.clEnqueueNDRangeKernel = [](auto queue, cl_kernel kernel, cl_uint dimensions,
                                    const size_t* offset, const size_t* global, const size_t* local,
                                    auto waits, auto list, auto out_event) {
    Grid grid;
    if (offset != nullptr && dimensions <= 3) std::copy_n(offset, dimensions, grid.offset.begin());
    if (global != nullptr && dimensions <= 3) std::copy_n(global, dimensions, grid.size.begin());
    return run_launch("clEnqueueNDRangeKernel", {queue, waits, list, out_event}, kernel, grid,
                      [&](cl_kernel which, cl_event* event) {
                        return next.clEnqueueNDRangeKernel(queue, which, dimensions, offset, global,
                                                           local, waits, list, event);
                      });
  };
  table.clEnqueueTask = [](auto queue, cl_kernel kernel, auto waits, auto list, auto out_event) {
    return run_launch("clEnqueueTask", {queue, waits, list, out_event}, kernel, {},
                      [&](cl_kernel which, cl_event* event) {
                        return next.clEnqueueTask(queue, which, waits, list, event);
                      });
  };
  table.clEnqueueNativeKernel = [](auto queue, auto function, void* arguments, size_t bytes,
                                   cl_uint count, const cl_mem* objects, auto... rest) {
    return hand_over(
        command_of("clEnqueueNativeKernel", Type::kHostCode, next.clEnqueueNativeKernel, queue,
                   function, arguments, bytes, count, objects, rest...),
        count, objects);
  };
}

void install_markers(cl_icd_dispatch& table) {
  ZCOPY_PLAIN(clEnqueueMarkerWithWaitList, Type::kMarker);
  ZCOPY_PLAIN(clEnqueueBarrierWithWaitList, Type::kBarrier);
  table.clEnqueueMarker = [](cl_command_queue queue, cl_event* event) {
    return tool->run({"clEnqueueMarker", Type::kMarker, {queue, 0, nullptr, event}, [&](cl_event*) {
                        return next.clEnqueueMarker(queue, event);
                      }});
  };
  table.clEnqueueBarrier = [](cl_command_queue queue) {
    return tool->run({"clEnqueueBarrier", Type::kBarrier, {queue}, [&](cl_event*) {
                        return next.clEnqueueBarrier(queue);
                      }});
  };
  table.clEnqueueWaitForEvents = [](cl_command_queue queue, cl_uint count, const cl_event* events) {
    return tool->run(
        {"clEnqueueWaitForEvents", Type::kBarrier, {queue, count, events}, [&](cl_event*) {
           return next.clEnqueueWaitForEvents(queue, count, events);
         }});
  };
}

}  // namespace

cl_int hand_over(Command command, cl_uint count, const cl_mem* objects) {
  for (cl_mem mem : std::span(objects, objects != nullptr ? count : 0)) {
    if (auto memory = find_memory(mem)) command.objects.push_back(std::move(memory));
  }
  return tool->run(command);
}

void install_command_hooks(cl_icd_dispatch& table) {
  install_launches(table);
  install_markers(table);
  ZCOPY_HAND_OVER(clEnqueueMigrateMemObjects, Type::kHint);
  ZCOPY_PLAIN(clEnqueueSVMMigrateMem, Type::kHint);
  ZCOPY_HAND_OVER(clEnqueueAcquireGLObjects, Type::kAcquire);
  ZCOPY_HAND_OVER(clEnqueueReleaseGLObjects, Type::kRelease);
  ZCOPY_HAND_OVER(clEnqueueAcquireEGLObjectsKHR, Type::kAcquire);
  ZCOPY_HAND_OVER(clEnqueueReleaseEGLObjectsKHR, Type::kRelease);
  table.clEnqueueSVMFree = [](auto queue, cl_uint count, void** pointers, auto function,
                              auto... rest) {
    // The program's function may free the memory, keep it, or do anything else.
    Command command =
        command_of("clEnqueueSVMFree", function != nullptr ? Type::kHostCode : Type::kFree,
                   next.clEnqueueSVMFree, queue, count, pointers, function, rest...);
    for (void* pointer :
         std::span(pointers, pointers != nullptr && function == nullptr ? count : 0)) {
      if (auto memory = forget_shared(pointer)) command.objects.push_back(std::move(memory));
    }
    return tool->run(command);
  };
}

}  // namespace zcopy::watch
