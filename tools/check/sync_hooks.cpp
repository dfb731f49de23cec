// The calls that order commands, and those through which a program learns that they have ended.
#include <span>

#include "check/command.hpp"
#include "check/copying_drivers.hpp"
#include "check/layer.hpp"

namespace zcopy::checker {
namespace {

Clock clock_of_events(cl_uint count, const cl_event* events) {
  Clock clock;
  const Lock lock(state().mutex);
  for (cl_event event : std::span(events, events != nullptr ? count : 0))
    clock += state().order.clock_of(event);
  return clock;
}

void learn_and_synchronise(const Clock& clock, bool surely) {
  {
    const Lock lock(state().mutex);
    program_learns(clock, surely);
  }
  synchronise();
}

cl_int finish_queue(cl_command_queue queue) {
  std::unique_lock lock(state().mutex);
  const Clock clock = state().order.clock_of(queue);
  lock.unlock();
  const cl_int code = next.clFinish(queue);
  learn_and_synchronise(clock, code == CL_SUCCESS);
  return code;
}

cl_int wait_for_events(cl_uint count, const cl_event* events) {
  const Clock clock = clock_of_events(count, events);
  const cl_int code = next.clWaitForEvents(count, events);
  learn_and_synchronise(clock, code == CL_SUCCESS);
  return code;
}

cl_int event_info(cl_event event, cl_event_info name, size_t capacity, void* out,
                  size_t* out_bytes) {
  if (name == CL_EVENT_COMMAND_TYPE) {
    const Lock lock(state().mutex);
    const auto& events = state().order.events;
    if (const auto found = events.find(event); found != events.end() && found->second.disguise)
      return tools::answer(*found->second.disguise, capacity, out, out_bytes);
  }
  const cl_int code = next.clGetEventInfo(event, name, capacity, out, out_bytes);
  if (code != CL_SUCCESS || name != CL_EVENT_COMMAND_EXECUTION_STATUS || out == nullptr)
    return code;
  // Polling is no synchronisation point, but it does tell the program that a source is free.
  if (const cl_int status = *static_cast<cl_int*>(out); status <= CL_COMPLETE)
    learn_and_synchronise(clock_of_events(1, &event), status == CL_COMPLETE);
  return code;
}

// The times exist only once the command has ended.
cl_int profiling_info(cl_event event, cl_profiling_info name, size_t capacity, void* out,
                      size_t* out_bytes) {
  const cl_int code = next.clGetEventProfilingInfo(event, name, capacity, out, out_bytes);
  if (code == CL_SUCCESS) learn_and_synchronise(clock_of_events(1, &event), true);
  return code;
}

void count_references(cl_event event, bool more) {
  const Lock lock(state().mutex);
  auto& events = state().order.events;
  const auto found = events.find(event);
  if (found == events.end()) return;
  if (more) ++found->second.references;
  if (more || --found->second.references > 0) return;
  // Nobody can set a user event any more.
  if (found->second.closes_on_release) state().order.close_gate(event);
  events.erase(found);
}

std::shared_ptr<void> take_callback(void* callback) {
  const Lock lock(state().mutex);
  return state().callbacks.extract(callback).mapped();
}

// The driver cannot be asked from inside a callback what else has ended, so the sources of all
// writes are given up.
template <class... Arguments>
struct Callback {
  void (*function)(Arguments..., void*);
  void* data;
  std::function<Clock()> ended;

  static void run(Arguments... arguments, void* self) {
    const auto callback = std::static_pointer_cast<Callback>(take_callback(self));
    {
      const Lock lock(state().mutex);
      program_learns(callback->ended(), false);
      stop_watching_sources(all_addresses());
    }
    const bool was_in_callback = std::exchange(in_callback, true);
    callback->function(arguments..., callback->data);
    in_callback = was_in_callback;
  }
};

template <class Wrapped, class Register>
cl_int wrap_callback(Wrapped wrapped, Register register_callback) {
  if (wrapped.function == nullptr) return register_callback(nullptr, wrapped.data);
  const auto callback = std::make_shared<Wrapped>(std::move(wrapped));
  {
    const Lock lock(state().mutex);
    state().callbacks[callback.get()] = callback;
  }
  const cl_int code = register_callback(&Wrapped::run, callback.get());
  if (code != CL_SUCCESS) take_callback(callback.get());
  return code;
}

cl_int set_event_callback(cl_event event, cl_int status, void (*function)(cl_event, cl_int, void*),
                          void* data) {
  return wrap_callback(
      Callback<cl_event, cl_int>{function, data,
                                 [clock = clock_of_events(1, &event)] { return clock; }},
      [&](auto run, void* self) { return next.clSetEventCallback(event, status, run, self); });
}

cl_int set_destructor_callback(cl_mem mem, void (*function)(cl_mem, void*), void* data) {
  const auto ended = [object = find_object(mem)] {
    return object ? object->family->uses : state().order.everything();
  };
  return wrap_callback(Callback<cl_mem>{function, data, ended}, [&](auto run, void* self) {
    return next.clSetMemObjectDestructorCallback(mem, run, self);
  });
}

cl_command_queue open_queue(cl_command_queue queue) {
  if (queue == nullptr) return nullptr;
  const auto properties =
      info<cl_command_queue_properties>(next.clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
  const Lock lock(state().mutex);
  state().order.open_queue(queue, (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0);
  return queue;
}

// A command that touches no bytes.
cl_int place(const Call& call, Role role = Role::kWork) {
  return Command("", call.first, role).submit(CL_FALSE, call.second);
}

void install_ordering_hooks(cl_icd_dispatch& table) {
  table.clCreateCommandQueue = [](auto... all) {
    return open_queue(next.clCreateCommandQueue(all...));
  };
  table.clCreateCommandQueueWithProperties = [](auto... all) {
    return open_queue(next.clCreateCommandQueueWithProperties(all...));
  };
  table.clCreateUserEvent = [](cl_context context, cl_int* code) {
    cl_event event = next.clCreateUserEvent(context, code);
    // NVIDIA can block for good once a user event is released unset.
    const bool may_be_dropped = event != nullptr && has_only_cpus(context);
    const Lock lock(state().mutex);
    if (event != nullptr) state().order.open_gate(event, may_be_dropped);
    return event;
  };
  table.clSetUserEventStatus = [](cl_event event, cl_int status) {
    if (status <= CL_COMPLETE) {
      const Lock lock(state().mutex);
      state().order.close_gate(event);
    }
    return next.clSetUserEventStatus(event, status);
  };
  table.clEnqueueMarkerWithWaitList = [](auto... all) {
    return place(split_call(next.clEnqueueMarkerWithWaitList, all...), Role::kMarker);
  };
  table.clEnqueueBarrierWithWaitList = [](auto... all) {
    return place(split_call(next.clEnqueueBarrierWithWaitList, all...), Role::kBarrier);
  };
  table.clEnqueueMarker = [](cl_command_queue queue, cl_event* event) {
    return place(
        {{queue, 0, nullptr, event}, [&](cl_event*) { return next.clEnqueueMarker(queue, event); }},
        Role::kMarker);
  };
  table.clEnqueueBarrier = [](cl_command_queue queue) {
    return place({{queue}, [&](cl_event*) { return next.clEnqueueBarrier(queue); }},
                 Role::kBarrier);
  };
  table.clEnqueueWaitForEvents = [](cl_command_queue queue, cl_uint count, const cl_event* events) {
    return place({{queue, count, events},
                  [&](cl_event*) { return next.clEnqueueWaitForEvents(queue, count, events); }},
                 Role::kBarrier);
  };
  table.clEnqueueMigrateMemObjects = [](auto... all) {
    return place(split_call(next.clEnqueueMigrateMemObjects, all...));
  };
  table.clEnqueueSVMMigrateMem = [](auto... all) {
    return place(split_call(next.clEnqueueSVMMigrateMem, all...));
  };
}

}  // namespace

void install_sync_hooks(cl_icd_dispatch& table) {
  install_ordering_hooks(table);
  table.clFinish = finish_queue;
  table.clWaitForEvents = wait_for_events;
  table.clGetEventInfo = event_info;
  table.clGetEventProfilingInfo = profiling_info;
  table.clRetainEvent = [](cl_event event) {
    count_references(event, true);
    return next.clRetainEvent(event);
  };
  table.clReleaseEvent = [](cl_event event) {
    count_references(event, false);
    return next.clReleaseEvent(event);
  };
  table.clSetEventCallback = set_event_callback;
  table.clSetMemObjectDestructorCallback = set_destructor_callback;
}

}  // namespace zcopy::checker
