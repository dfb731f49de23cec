// Makes the driver break a promise of OpenCL's.
#include <cstdlib>
#include <thread>

#include "layer/layer.hpp"

namespace zcopy::test::lies {
namespace {

cl_icd_dispatch next;

constexpr size_t kElsewhere = 64;
constexpr cl_int kIllegalAccess = -9999;

bool lies(Lie lie) { return control().lie == lie; }

}  // namespace

void install(cl_icd_dispatch& table) {
  next = table;
  table.clEnqueueMapBuffer = [](auto... arguments) -> void* {
    auto* mapped = static_cast<char*>(next.clEnqueueMapBuffer(arguments...));
    return mapped != nullptr && lies(Lie::kMapsElsewhere) ? mapped + kElsewhere : mapped;
  };
  table.clEnqueueUnmapMemObject = [](cl_command_queue queue, cl_mem mem, void* mapped,
                                     auto... rest) {
    const size_t shift = lies(Lie::kMapsElsewhere) ? kElsewhere : 0;
    return next.clEnqueueUnmapMemObject(queue, mem, static_cast<char*>(mapped) - shift, rest...);
  };
  table.clCreateBuffer = [](cl_context context, cl_mem_flags flags, size_t bytes, void* host,
                            cl_int* code) -> cl_mem {
    if (lies(Lie::kNullBuffers)) return tools::refuse_call(CL_SUCCESS, code);
    return next.clCreateBuffer(context, flags, bytes, host, code);
  };
  table.clSVMAlloc = [](auto... arguments) {
    if (lies(Lie::kCrashesInSvm)) std::abort();
    if (lies(Lie::kHangsInSvm)) std::this_thread::sleep_for(std::chrono::hours(1));
    return next.clSVMAlloc(arguments...);
  };
  table.clWaitForEvents = [](auto... arguments) {
    const cl_int code = lies(Lie::kEarlyWaits) ? CL_SUCCESS : next.clWaitForEvents(arguments...);
    return lies(Lie::kLosesReads) ? CL_OUT_OF_RESOURCES : code;
  };
  table.clGetEventInfo = [](cl_event event, cl_event_info name, size_t bytes, void* value,
                            size_t* size) {
    if (lies(Lie::kKernelCrashed) && name == CL_EVENT_COMMAND_EXECUTION_STATUS) {
      cl_int status = CL_QUEUED;
      next.clGetEventInfo(event, name, sizeof status, &status, nullptr);
      if (status == CL_COMPLETE) return kIllegalAccess;
    }
    return next.clGetEventInfo(event, name, bytes, value, size);
  };
  table.clFinish = [](cl_command_queue queue) {
    const cl_int code = next.clFinish(queue);
    return lies(Lie::kLosesReads) ? CL_OUT_OF_RESOURCES : code;
  };
  table.clEnqueueReadBuffer = [](cl_command_queue queue, cl_mem mem, cl_bool blocking,
                                 size_t offset, size_t bytes, void* to, auto... rest) {
    if (lies(Lie::kEarlyReads)) blocking = CL_FALSE;
    return lies(Lie::kLosesReads)
               ? next.clEnqueueMarkerWithWaitList(queue, rest...)
               : next.clEnqueueReadBuffer(queue, mem, blocking, offset, bytes, to, rest...);
  };
  table.clSetMemObjectDestructorCallback = [](auto... arguments) {
    return lies(Lie::kNoCallbacks) ? CL_INVALID_OPERATION
                                   : next.clSetMemObjectDestructorCallback(arguments...);
  };
  table.clSetEventCallback = [](auto... arguments) {
    ++control().event_callbacks;
    return lies(Lie::kNoCallbacks) ? CL_INVALID_OPERATION : next.clSetEventCallback(arguments...);
  };
}

}  // namespace zcopy::test::lies
