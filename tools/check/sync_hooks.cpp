// The calls through which a program learns that commands have ended.
#include "check/pending.hpp"

namespace zcopy::check {
namespace {

using Lock = std::scoped_lock<std::mutex>;

struct Disguise {
  cl_command_type type;
  size_t references;
};

// Guarded by State::mutex.
auto& disguises = *new std::map<cl_event, Disguise>;

cl_int synchronised(cl_int code, bool blocked = true) {
  if (blocked) synchronise();
  return code;
}

cl_int event_info(cl_event event, cl_event_info name, size_t capacity, void* out,
                  size_t* out_bytes) {
  if (name == CL_EVENT_COMMAND_TYPE) {
    const Lock lock(state().mutex);
    if (const auto found = disguises.find(event); found != disguises.end()) {
      return tools::answer(found->second.type, capacity, out, out_bytes);
    }
  }
  const cl_int code = next.clGetEventInfo(event, name, capacity, out, out_bytes);
  // Polling is no synchronisation point, but it does tell the program that a source is free.
  return synchronised(code, code == CL_SUCCESS && name == CL_EVENT_COMMAND_EXECUTION_STATUS &&
                                out != nullptr && *static_cast<cl_int*>(out) <= CL_COMPLETE);
}

void count_references(cl_event event, bool more) {
  const Lock lock(state().mutex);
  const auto found = disguises.find(event);
  if (found == disguises.end()) return;
  if (more) ++found->second.references;
  if (!more && --found->second.references == 0) disguises.erase(found);
}

// A callback may tell the program that anything has ended, and the driver cannot be asked what from
// inside one. So the checks that depend on knowing are given up.
template <class... Arguments>
struct Callback {
  void (*function)(Arguments..., void*);
  void* data;

  static void run(Arguments... arguments, void* self) {
    const std::unique_ptr<Callback> callback(static_cast<Callback*>(self));
    {
      const Lock lock(state().mutex);
      stop_watching_sources({0, SIZE_MAX});
    }
    callback->function(arguments..., callback->data);
  }
};

template <class Wrapped, class Function, class Register>
cl_int wrap_callback(Function function, void* data, Register register_callback) {
  if (function == nullptr) return register_callback(nullptr, data);
  auto* callback = new Wrapped{function, data};
  const cl_int code = register_callback(&Wrapped::run, callback);
  if (code != CL_SUCCESS) delete callback;
  return code;
}

}  // namespace

void disguise(cl_event event, cl_command_type type) {
  const Lock lock(state().mutex);
  disguises[event] = {type, 1};
}

void install_sync_hooks(cl_icd_dispatch& table) {
  table.clFinish = [](cl_command_queue queue) { return synchronised(next.clFinish(queue)); };
  table.clWaitForEvents = [](cl_uint count, const cl_event* events) {
    return synchronised(next.clWaitForEvents(count, events));
  };
  table.clGetEventInfo = event_info;
  table.clRetainEvent = [](cl_event event) {
    count_references(event, true);
    return next.clRetainEvent(event);
  };
  table.clReleaseEvent = [](cl_event event) {
    count_references(event, false);
    return next.clReleaseEvent(event);
  };
  table.clSetEventCallback = [](cl_event event, cl_int status,
                                void (*function)(cl_event, cl_int, void*), void* data) {
    return wrap_callback<Callback<cl_event, cl_int>>(function, data, [&](auto run, void* self) {
      return next.clSetEventCallback(event, status, run, self);
    });
  };
  table.clSetMemObjectDestructorCallback = [](cl_mem mem, void (*function)(cl_mem, void*),
                                              void* data) {
    return wrap_callback<Callback<cl_mem>>(function, data, [&](auto run, void* self) {
      return next.clSetMemObjectDestructorCallback(mem, run, self);
    });
  };
  table.clEnqueueSVMMap = [](cl_command_queue queue, cl_bool blocking, auto... rest) {
    return synchronised(next.clEnqueueSVMMap(queue, blocking, rest...), blocking != CL_FALSE);
  };
  table.clEnqueueSVMMemcpy = [](cl_command_queue queue, cl_bool blocking, auto... rest) {
    return synchronised(next.clEnqueueSVMMemcpy(queue, blocking, rest...), blocking != CL_FALSE);
  };
}

}  // namespace zcopy::check
