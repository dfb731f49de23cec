#include "waiting.hpp"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace zcopy::python {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kBetweenSignalChecks{20};

constexpr std::chrono::milliseconds kShort{2};
constexpr int kShortWaitsOfAFastLoop = 8;

unsigned long main_thread = 0;
unsigned forks = 0;  // That lead to this process.

bool is_main_thread() { return PyThread_get_thread_ident() == main_thread; }

cl_int status_of(cl_event event) {
  cl_int status = CL_COMPLETE;
  const cl_int code =
      clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  return code != CL_SUCCESS ? code : status;
}

void handle_signals() {
  const GilHeld locked;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

// As clWaitForEvents does, for a command that the driver has not been told to start.
void flush_queue_of(cl_event event) {
  cl_command_queue queue = nullptr;
  clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &queue, nullptr);
  if (queue != nullptr) clFlush(queue);
}

// NVIDIA's own waits spin too. Once the work has proved long, a pause costs little of it.
void poll(cl_event event) {
  if (status_of(event) == CL_QUEUED) flush_queue_of(event);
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

// A thread that waits in the driver, in the main thread's place. An event's callback would not do:
// on Intel's CPU runtime the thread that waits also runs kernels, and its core would lie idle.
class StandIn {
 public:
  static void wait_for(cl_event event) {
    // One that Ctrl-C has left waiting is not put back. It ends with its event.
    std::shared_ptr<StandIn> stand_in = std::move(*idle);
    if (!stand_in) {
      stand_in = std::make_shared<StandIn>();
      std::thread([stand_in] { stand_in->serve(); }).detach();
    }
    try {
      stand_in->hand_over(event);
    } catch (...) {
      stand_in->dismiss();
      throw;
    }
    *idle = std::move(stand_in);
  }

  static inline std::shared_ptr<StandIn>* idle = new std::shared_ptr<StandIn>;

 private:
  void hand_over(cl_event event) {
    std::unique_lock lock(mutex_);
    event_ = retained(event);
    changed_.notify_all();
    while (!changed_.wait_for(lock, kBetweenSignalChecks, [&] { return !event_; })) {
      lock.unlock();
      handle_signals();
      lock.lock();
    }
  }

  void dismiss() {
    const std::scoped_lock lock(mutex_);
    is_dismissed_ = true;
    changed_.notify_all();
  }

  void serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      changed_.wait(lock, [&] { return event_ || is_dismissed_; });
      cl_event event = event_.get();
      if (event == nullptr) return;
      lock.unlock();
      clWaitForEvents(1, &event);
      lock.lock();
      event_ = {};
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Event event_;  // Null while it is idle.
  bool is_dismissed_ = false;
};

// For an event whose owner has nothing else to block in.
void wait_for_event(Waiter& waiter, uintptr_t address) {
  auto* event = from_int<cl_event>(address);
  const Wait wait(waiter);
  wait.until(event);
  clWaitForEvents(1, &event);
}

}  // namespace

Event marker_on(cl_command_queue queue) {
  cl_event marker = nullptr;
  if (clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker) != CL_SUCCESS) return {};
  clFlush(queue);
  return Event(marker);
}

bool has_ended(cl_event event) { return event == nullptr || status_of(event) <= CL_COMPLETE; }

bool has_failed(cl_event event) { return event != nullptr && status_of(event) < 0; }

Waiter::Waiter(const Workspace& workspace) : forks_(forks) {
  cl_device_type type = 0;
  clGetDeviceInfo(workspace.device(), CL_DEVICE_TYPE, sizeof type, &type, nullptr);
  is_cpu_ = (type & CL_DEVICE_TYPE_CPU) != 0;
  // The library polls on such a driver too.
  polls_ = has_quirk(workspace, "callback-deadlock");
}

bool Waiter::expects_ctrl_c(Clock::time_point now) const {
  // A parent's work never ends in its child, and zcopy refuses the call that follows.
  if (!is_main_thread() || forks != forks_) return false;
  return short_waits_ < kShortWaitsOfAFastLoop || now - last_end_ > kShort;
}

Wait::Wait(Waiter& waiter)
    : waiter_(waiter), start_(Clock::now()), is_interruptible_(waiter.expects_ctrl_c(start_)) {}

Wait::~Wait() {
  if (!is_main_thread()) return;
  waiter_.last_end_ = Clock::now();
  const bool was_short = waiter_.last_end_ - start_ < kShort;
  waiter_.short_waits_ = was_short ? std::min(waiter_.short_waits_ + 1, kShortWaitsOfAFastLoop) : 0;
}

void Wait::until(cl_event event) const {
  if (!is_interruptible_ || has_ended(event)) return;
  if (waiter_.polls_) {
    poll(event);
  } else {
    StandIn::wait_for(event);
  }
}

void define_waiting(nb::module_& module) {
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, [] {
    main_thread = PyThread_get_thread_ident();
    ++forks;
    // The child lacks that one's thread.
    StandIn::idle = new std::shared_ptr<StandIn>;
  });

  nb::class_<Event>(module, "Event")
      .def("address", [](const Event& self) { return to_int(self.get()); })
      .def("has_ended", [](const Event& self) { return has_ended(self.get()); })
      .def("detach", [](Event& self) { return to_int(self.detach()); });
  nb::class_<Waiter>(module, "Waiter")
      .def(nb::init<const Workspace&>())
      .def("wait_for", wait_for_event, WithoutGil());
  module.def("has_ended", [](uintptr_t event) { return has_ended(from_int<cl_event>(event)); });
  module.def("has_failed", [](uintptr_t event) { return has_failed(from_int<cl_event>(event)); });
}

}  // namespace zcopy::python
