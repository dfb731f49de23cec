// Wraps every call that zcopy can make, to fail the Nth, to delay commands, and to count handles.
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <tuple>

#include "layer/layer.hpp"

namespace zcopy::test::faults {
namespace {

cl_icd_dispatch next;

// Holds a queue back for a moment, so that a missing wait shows.
void delay(cl_command_queue queue) {
  using Clock = std::chrono::steady_clock;
  struct Timer {
    std::mutex mutex;
    std::condition_variable added;
    std::deque<std::pair<Clock::time_point, cl_event>> gates;

    [[noreturn]] void run() {
      for (;;) {
        std::unique_lock lock(mutex);
        added.wait(lock, [&] { return !gates.empty(); });
        const auto [due, gate] = gates.front();
        gates.pop_front();
        lock.unlock();
        std::this_thread::sleep_until(due);
        next.clSetUserEventStatus(gate, CL_COMPLETE);
        next.clReleaseEvent(gate);
      }
    }
  };
  static Timer* const timer = [] {
    auto* made = new Timer;
    std::thread([made] { made->run(); }).detach();
    return made;
  }();
  cl_context context = nullptr;
  next.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr);
  cl_event gate = next.clCreateUserEvent(context, nullptr);
  next.clEnqueueMarkerWithWaitList(queue, 1, &gate, nullptr);
  const std::scoped_lock lock(timer->mutex);
  timer->gates.emplace_back(Clock::now() + std::chrono::microseconds(control().delay_us), gate);
  timer->added.notify_one();
}

template <class Wanted, class... Arguments>
Wanted argument_of_type(Arguments... arguments) {
  Wanted found{};
  [[maybe_unused]] const auto look = [&](auto argument) {
    if constexpr (std::is_same_v<decltype(argument), Wanted>) found = argument;
  };
  (look(arguments), ...);
  return found;
}

// kHandles is how many references a successful call adds, besides the event that it may return.
template <auto kEntry, int kHandles, class Result, class... Arguments>
Result intercept(Arguments... arguments) {
  // A release cannot fail, so there would be nothing to test.
  if (kHandles >= 0 && control().calls_until_failure > 0 && --control().calls_until_failure == 0) {
    if constexpr (std::is_pointer_v<Result>) {
      return tools::refuse_call(control().failure, argument_of_type<cl_int*>(arguments...));
    } else {
      return control().failure;
    }
  }
  if constexpr ((std::is_same_v<Arguments, cl_event*> || ...)) {
    if (control().delay_us > 0) delay(argument_of_type<cl_command_queue>(arguments...));
  }
  const Result result = (next.*kEntry)(arguments...);
  if (std::is_pointer_v<Result> ? result != Result{} : result == Result{}) {
    control().live_handles +=
        kHandles + (argument_of_type<cl_event*>(arguments...) != nullptr ? 1 : 0);
  }
  return result;
}

template <auto kEntry, int kHandles, class Result, class... Arguments>
void replace(Result (*&entry)(Arguments...)) {
  entry = intercept<kEntry, kHandles, Result, Arguments...>;
}

template <int kHandles, auto... kEntries>
void intercept_all(cl_icd_dispatch& table) {
  (replace<kEntries, kHandles>(table.*kEntries), ...);
}

}  // namespace

void install(cl_icd_dispatch& table) {
  using T = cl_icd_dispatch;
  next = table;
  // clang-format off
  intercept_all<1, &T::clCreateContext, &T::clCreateCommandQueue, &T::clCreateBuffer,
      &T::clCreateBufferWithProperties, &T::clCreateSubBuffer, &T::clCreateImage,
      &T::clCreateProgramWithSource, &T::clCreateKernel, &T::clCreateUserEvent, &T::clRetainContext,
      &T::clRetainCommandQueue, &T::clRetainMemObject, &T::clRetainProgram, &T::clRetainKernel,
      &T::clRetainEvent>(table);
  intercept_all<-1, &T::clReleaseContext, &T::clReleaseCommandQueue, &T::clReleaseMemObject,
      &T::clReleaseProgram, &T::clReleaseKernel, &T::clReleaseEvent>(table);
  intercept_all<0, &T::clGetPlatformInfo, &T::clGetDeviceIDs, &T::clGetDeviceInfo,
      &T::clGetContextInfo, &T::clGetCommandQueueInfo, &T::clGetMemObjectInfo, &T::clGetImageInfo,
      &T::clGetEventInfo, &T::clGetEventProfilingInfo, &T::clBuildProgram, &T::clSetKernelArg,
      &T::clSetKernelArgSVMPointer, &T::clSVMAlloc, &T::clSetMemObjectDestructorCallback,
      &T::clSetEventCallback, &T::clFlush, &T::clFinish, &T::clWaitForEvents,
      &T::clEnqueueReadBuffer, &T::clEnqueueWriteBuffer, &T::clEnqueueCopyBuffer,
      &T::clEnqueueReadBufferRect, &T::clEnqueueWriteBufferRect, &T::clEnqueueCopyBufferRect,
      &T::clEnqueueMapBuffer, &T::clEnqueueMapImage, &T::clEnqueueReadImage,
      &T::clEnqueueWriteImage, &T::clEnqueueUnmapMemObject, &T::clEnqueueSVMMap,
      &T::clEnqueueSVMUnmap, &T::clEnqueueSVMMemcpy, &T::clEnqueueMigrateMemObjects,
      &T::clEnqueueNDRangeKernel, &T::clEnqueueMarkerWithWaitList,
      &T::clEnqueueBarrierWithWaitList>(table);
  // clang-format on
}

}  // namespace zcopy::test::faults
