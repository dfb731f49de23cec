#include "waiting.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace zcopy::python {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kBetweenSignalChecks{20};

unsigned long main_thread = 0;

cl_int status_of(cl_event event) {
  cl_int status = CL_COMPLETE;
  const cl_int code =
      clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  return code != CL_SUCCESS ? code : status;
}

void handle_signals() {
  const nb::gil_scoped_acquire locked;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

// As clWaitForEvents does, for a command that the driver has not been told to start.
void flush_queue_of(cl_event event) {
  cl_command_queue queue = nullptr;
  clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &queue, nullptr);
  if (queue != nullptr) clFlush(queue);
}

// Such a driver's own waits spin too. Once the work has proved long, a pause costs little of it.
void poll(cl_event event) {
  const Clock::time_point start = Clock::now();
  Clock::time_point next_check = start + kBetweenSignalChecks;
  while (!has_ended(event)) {
    const Clock::time_point now = Clock::now();
    if (now >= next_check) {
      handle_signals();
      next_check = now + kBetweenSignalChecks;
    }
    if (now - start > kBetweenSignalChecks) {
      std::this_thread::sleep_for(
          std::min<Clock::duration>((now - start) / 200, kBetweenSignalChecks));
    }
  }
}

// The callback may come after a wait has been left, so what it uses is never destroyed, and it
// wakes every waiter. Only the main thread waits here.
struct Wakeups {
  std::mutex mutex;
  std::condition_variable changed;
  cl_event ended = nullptr;
};
Wakeups& wakeups = *new Wakeups;

void CL_CALLBACK wake(cl_event event, cl_int /*status*/, void* /*user_data*/) {
  std::unique_lock lock(wakeups.mutex);
  wakeups.ended = event;
  lock.unlock();
  wakeups.changed.notify_all();
}

void sleep_until_ended(cl_event event) {
  if (clSetEventCallback(event, CL_COMPLETE, wake, nullptr) != CL_SUCCESS) return poll(event);
  // The event has the last word: PoCL runs no callback for a user event that fails, and a callback
  // may be that of an earlier wait.
  while (!has_ended(event)) {
    std::unique_lock lock(wakeups.mutex);
    const bool was_woken = wakeups.changed.wait_for(lock, kBetweenSignalChecks,
                                                    [] { return wakeups.ended != nullptr; });
    wakeups.ended = nullptr;
    lock.unlock();
    if (!was_woken) handle_signals();
  }
}

}  // namespace

bool is_main_thread() { return PyThread_get_thread_ident() == main_thread; }

Event marker_on(cl_command_queue queue) {
  cl_event marker = nullptr;
  if (clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker) != CL_SUCCESS) return {};
  clFlush(queue);
  return Event(marker);
}

bool has_ended(cl_event event) { return event == nullptr || status_of(event) <= CL_COMPLETE; }

bool has_failed(cl_event event) { return event != nullptr && status_of(event) < 0; }

Waiter::Waiter(const Workspace& workspace) {
  cl_device_type type = 0;
  clGetDeviceInfo(workspace.device(), CL_DEVICE_TYPE, sizeof type, &type, nullptr);
  is_cpu_ = (type & CL_DEVICE_TYPE_CPU) != 0;
  shuns_callbacks_ = std::ranges::any_of(workspace.quirks(), [](const zcopy_quirk& quirk) {
    return quirk.in_force != 0 && std::string_view(quirk.name) == "callback-deadlock";
  });
}

void Waiter::wait(cl_event event) const {
  if (event == nullptr || !is_main_thread()) return;
  const cl_int status = status_of(event);
  if (status <= CL_COMPLETE) return;
  if (status == CL_QUEUED) flush_queue_of(event);
  if (shuns_callbacks_) {
    poll(event);
  } else {
    sleep_until_ended(event);
  }
}

void define_waiting(nb::module_& module) {
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));

  nb::class_<Event>(module, "Event")
      .def("address", [](const Event& self) { return to_int(self.get()); })
      .def("has_ended", [](const Event& self) { return has_ended(self.get()); })
      .def("detach", [](Event& self) { return to_int(self.detach()); });
  module.def(
      "wait_for_event",
      [](const Workspace& workspace, uintptr_t event) {
        Waiter(workspace).wait(from_int<cl_event>(event));
      },
      WithoutGil());
  module.def("has_ended", [](uintptr_t event) { return has_ended(from_int<cl_event>(event)); });
  module.def("has_failed", [](uintptr_t event) { return has_failed(from_int<cl_event>(event)); });
}

}  // namespace zcopy::python
