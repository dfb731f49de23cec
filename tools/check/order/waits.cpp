#include "check/order/waits.hpp"

#include <span>

#include "check/handles/leaks.hpp"
#include "check/host/loans.hpp"
#include "check/host/maps.hpp"
#include "check/host/watches.hpp"
#include "check/step.hpp"

namespace zcopy::checker {
namespace {

Clock clock_of_events(cl_uint count, const cl_event* events) {
  Clock clock;
  const Lock lock(state().mutex);
  for (cl_event event : std::span(events, events != nullptr ? count : 0))
    clock += state().order.clock_of(event);
  return clock;
}

void learn_and_settle(const Clock& clock) {
  {
    const Lock lock(state().mutex);
    program_learns(clock);
  }
  settle();
}

// In a callback, it may be the callback's own event, which the program need not hold any more.
void learn_of_event(cl_event event) {
  std::unique_lock lock(state().mutex);
  if (in_callback && !state().order.events.contains(event)) return;
  lock.unlock();
  learn_and_settle(clock_of_events(1, &event));
}

cl_int finish_queue(cl_command_queue queue) {
  std::unique_lock lock(state().mutex);
  const Clock clock = state().order.clock_of(queue);
  lock.unlock();
  const cl_int code = next.clFinish(queue);
  if (has_waited(code)) learn_and_settle(clock);
  return code;
}

cl_int wait_for_events(cl_uint count, const cl_event* events) {
  const Clock clock = clock_of_events(count, events);
  const cl_int code = next.clWaitForEvents(count, events);
  if (has_waited(code)) learn_and_settle(clock);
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
  if (*static_cast<cl_int*>(out) <= CL_COMPLETE) learn_of_event(event);
  return code;
}

// The times exist only once the command has ended.
cl_int profiling_info(cl_event event, cl_profiling_info name, size_t capacity, void* out,
                      size_t* out_bytes) {
  const cl_int code = next.clGetEventProfilingInfo(event, name, capacity, out, out_bytes);
  if (code == CL_SUCCESS) learn_of_event(event);
  return code;
}

cl_int release_event(cl_event event) {
  if (count_released(event)) {
    const Lock lock(state().mutex);
    auto& events = state().order.events;
    // Nobody can set a user event any more.
    if (events[event].closes_on_release) state().order.close_gate(event);
    events.erase(event);
  }
  return next.clReleaseEvent(event);
}

// The program may never wait for the queue's last commands, so the checker does, to judge them.
cl_int release_queue(cl_command_queue queue) {
  if (!count_released(queue)) return next.clReleaseCommandQueue(queue);
  std::unique_lock lock(state().mutex);
  const Clock clock = state().order.clock_of(queue);
  state().order.close_queue(queue);
  const bool waits = !clock.empty() && may_wait_for(clock);
  lock.unlock();
  cl_event marker = nullptr;
  if (waits && next.clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker) == CL_SUCCESS) {
    wait_patiently(queue, marker);
    next.clReleaseEvent(marker);
    const Lock again(state().mutex);
    checker_learns(clock);
  }
  settle();
  return next.clReleaseCommandQueue(queue);
}

// Those that the driver has yet to run. PoCL never runs those of a user event that fails.
auto& callbacks = *new std::map<void*, std::shared_ptr<void>>;

std::shared_ptr<void> take_callback(void* callback) {
  const Lock lock(state().mutex);
  return callbacks.extract(callback).mapped();
}

template <class... Arguments>
struct Callback {
  void (*function)(Arguments..., void*);
  void* data;
  std::function<Clock()> ended;

  static void run(Arguments... arguments, void* self) {
    const auto callback = std::static_pointer_cast<Callback>(take_callback(self));
    {
      const Lock lock(state().mutex);
      program_learns(callback->ended());
    }
    const bool was_in_callback = std::exchange(in_callback, true);
    ++running_callbacks;
    callback->function(arguments..., callback->data);
    --running_callbacks;
    in_callback = was_in_callback;
  }
};

template <class Wrapped, class Register>
cl_int wrap_callback(Wrapped wrapped, Register register_callback) {
  if (wrapped.function == nullptr) return register_callback(nullptr, wrapped.data);
  const auto callback = std::make_shared<Wrapped>(std::move(wrapped));
  {
    const Lock lock(state().mutex);
    callbacks[callback.get()] = callback;
  }
  const cl_int code = register_callback(&Wrapped::run, callback.get());
  if (code != CL_SUCCESS) take_callback(callback.get());
  return code;
}

cl_int set_event_callback(cl_event event, cl_int status, void (*function)(cl_event, cl_int, void*),
                          void* data) {
  Clock clock = clock_of_events(1, &event);
  {
    const Lock lock(state().mutex);
    state().order.presume_known(clock);
  }
  return wrap_callback(
      Callback<cl_event, cl_int>{function, data, [clock] { return clock; }},
      [&](auto run, void* self) { return next.clSetEventCallback(event, status, run, self); });
}

cl_int set_destructor_callback(cl_mem mem, void (*function)(cl_mem, void*), void* data) {
  const auto memory = find_memory(mem);
  std::unique_lock lock(state().mutex);
  const auto ended = [family = memory ? object_of(*memory)->family : nullptr] {
    return family ? family->uses : state().order.everything();
  };
  lock.unlock();
  return wrap_callback(Callback<cl_mem>{function, data, ended}, [&](auto run, void* self) {
    return next.clSetMemObjectDestructorCallback(mem, run, self);
  });
}

cl_command_queue opened(cl_command_queue queue) {
  if (queue != nullptr) open_queue(queue);
  return queue;
}

void install_ordering_hooks(cl_icd_dispatch& table) {
  table.clCreateCommandQueue = [](auto... all) {
    return opened(next.clCreateCommandQueue(all...));
  };
  table.clCreateCommandQueueWithProperties = [](auto... all) {
    return opened(next.clCreateCommandQueueWithProperties(all...));
  };
  table.clReleaseCommandQueue = release_queue;
  table.clCreateUserEvent = [](cl_context context, cl_int* code) {
    cl_event event = made(next.clCreateUserEvent(context, code), "event");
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
}

}  // namespace

void open_queue(cl_command_queue queue) {
  const auto properties = info<cl_command_queue_properties>(
      next.clGetCommandQueueInfo, made(queue, "queue"), CL_QUEUE_PROPERTIES);
  const Lock lock(state().mutex);
  state().order.open_queue(queue, (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0);
}

void follow_unknown_call(std::string_view name, void* first_argument,
                         const std::function<void()>& call) {
  std::unique_lock lock(state().mutex);
  Order& order = state().order;
  ++state().epoch;
  order.has_unseen_waits |= name.find("Semaphore") != name.npos;
  // A call can wait only for what it can name: its queue's commands, and the program's events. One
  // that frees something may wait for any command.
  Clock may_wait_for = name.find("Free") != name.npos ? order.everything() : Clock();
  for (const auto& [event, held] : order.events) may_wait_for += held.clock;
  const bool enqueues = order.has_queue(first_argument);
  lock.unlock();

  // It stands in the queue as a command that may touch anything, until the marker after it has
  // ended.
  const auto queue = static_cast<cl_command_queue>(first_argument);
  const Command command{"an unknown call", Command::Type::kMarker, {queue}, nullptr};
  std::optional<Step> step;
  if (enqueues) step.emplace(command);
  lock.lock();
  if (enqueues) {
    step->may_touch_anything();
    may_wait_for += step->moment()->past;
  }
  end_watches(all_addresses());
  program_learns(may_wait_for);
  lock.unlock();
  call();
  if (enqueues)
    step->submit([&](cl_event* event) {
      return next.clEnqueueMarkerWithWaitList(queue, 0, nullptr, event);
    });
}

void install_wait_hooks(cl_icd_dispatch& table) {
  install_ordering_hooks(table);
  table.clFinish = finish_queue;
  table.clWaitForEvents = wait_for_events;
  table.clGetEventInfo = event_info;
  table.clGetEventProfilingInfo = profiling_info;
  table.clReleaseEvent = release_event;
  table.clSetEventCallback = set_event_callback;
  table.clSetMemObjectDestructorCallback = set_destructor_callback;
}

}  // namespace zcopy::checker
