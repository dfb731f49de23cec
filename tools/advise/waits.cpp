#include "advise/waits.hpp"

#include <algorithm>
#include <span>

#include "advise/downloads.hpp"
#include "advise/ledger.hpp"
#include "advise/measuring.hpp"

namespace zcopy::advise {
namespace {

// `empties` says, under the lock, whether the wait is for all of the queue's commands.
template <class Empties, class Call>
cl_int counted_wait(const char* name, Queue* queue, Empties empties, Call call) {
  if (queue == nullptr || is_measuring()) {
    const cl_int code = call();
    after_wait();
    return code;
  }
  Account& account = account_here({.command = name, .device = queue->device});
  const uint64_t start = now();
  const cl_int code = call();
  const uint64_t end = now();
  {
    const Lock lock(advice_mutex);
    ++account.tally.waits.count;
    account.tally.waits.nanoseconds += end - start;
    queue->device->waited_nanoseconds += end - start;
    if (code == CL_SUCCESS && empties()) note_wait(*queue, account, start, end);
    if (is_tracing()) {
      trace_call(
          {start, end - start, 0, number_of_name(name), account.number(), 0, Activity::kWait});
    }
  }
  after_wait();
  return code;
}

cl_int finish(cl_command_queue handle) {
  return counted_wait(
      "clFinish", queue_of(handle), [] { return true; }, [&] { return next.clFinish(handle); });
}

cl_command_queue queue_of_event(cl_event event) {
  return info<cl_command_queue>(next.clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE);
}

cl_int wait_for_events(cl_uint count, const cl_event* list) {
  const std::span events(list, list != nullptr ? count : 0);
  cl_command_queue handle = events.empty() ? nullptr : queue_of_event(events.back());
  const bool has_one_queue = std::ranges::all_of(
      events, [&](cl_event event) { return count == 1 || queue_of_event(event) == handle; });
  Queue* queue = handle != nullptr ? queue_of(handle) : nullptr;
  return counted_wait(
      "clWaitForEvents", queue,
      [&] {
        return has_one_queue && queue->is_in_order &&
               std::ranges::find(events, queue->last_event) != events.end();
      },
      [&] { return next.clWaitForEvents(count, list); });
}

cl_int build(cl_program program, cl_uint count, const cl_device_id* ids, const char* options,
             void(CL_CALLBACK* done)(cl_program, void*), void* data) {
  const uint64_t start = now();
  const cl_int code = next.clBuildProgram(program, count, ids, options, done, data);
  const uint64_t end = now();
  const Lock lock(advice_mutex);
  if (!is_measuring()) {
    trace_call(
        {start, end - start, 0, number_of_name("clBuildProgram"), kNoSite, 0, Activity::kOther});
  }
  keep_log_fresh(end);
  return code;
}

cl_int event_info(cl_event event, cl_event_info name, size_t capacity, void* out,
                  size_t* out_bytes) {
  const cl_int code = next.clGetEventInfo(event, name, capacity, out, out_bytes);
  if (code != CL_SUCCESS || name != CL_EVENT_COMMAND_EXECUTION_STATUS || out == nullptr ||
      *static_cast<cl_int*>(out) != CL_COMPLETE)
    return code;
  {
    const Lock lock(advice_mutex);
    note_event_query();
  }
  after_wait();
  return code;
}

}  // namespace

void note_host_code() {
  ++waits_so_far;
  stop_following_downloads(all_addresses().hull());
}

void after_wait() {
  take_ended_downloads();
  trace_ended_commands();
  const Lock lock(advice_mutex);
  ++waits_so_far;
  keep_log_fresh(now());
}

void install_wait_hooks(cl_icd_dispatch& table) {
  table.clFinish = finish;
  table.clWaitForEvents = wait_for_events;
  table.clBuildProgram = build;
  table.clGetEventInfo = event_info;
  table.clSetEventCallback = [](auto... all) {
    {
      const Lock lock(advice_mutex);
      note_host_code();
    }
    return next.clSetEventCallback(all...);
  };
}

}  // namespace zcopy::advise
