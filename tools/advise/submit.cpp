#include "advise/submit.hpp"

#include "advise/kernels.hpp"
#include "advise/ledger.hpp"
#include "advise/repacking.hpp"

namespace zcopy::advise {
namespace {

// How often a program that only launches is looked after.
constexpr uint64_t kLaunchesBetweenPolls = 256;
// What a wait of its own adds to a blocking call, at most, on PoCL and on NVIDIA's driver.
constexpr double kSecondsForTurn = 3e-5;

constinit Budget turn_budget(0.015);

cl_int submit_with_event(const Command& command, OwnEvent& own) {
  cl_event event = nullptr;
  const cl_int code = command.submit(&event);
  if (code != CL_SUCCESS) return code;
  own = OwnEvent(event, next.clReleaseEvent);
  if (command.at.event == nullptr) return code;
  *command.at.event = event;
  next.clRetainEvent(event);
  return code;
}

void note_arguments(const Kernel& kernel, Queue& queue) {
  queue.owes_host |= kernel.has_other_pointers;
  for (const auto& [object, is_foreign] : kernel.arguments) {
    queue.owes_host |= is_foreign;
    if (!object) continue;
    note_use(queue, *object, Use::kNeeds);
    if (object->staging) note_launch(*object, kernel);
  }
}

}  // namespace

bool wait_for_turn(const Enqueue& at) {
  cl_event marker = nullptr;
  if (next.clEnqueueMarkerWithWaitList(at.queue, at.waits, at.wait_list, &marker) != CL_SUCCESS)
    return false;
  const cl_int code = next.clWaitForEvents(1, &marker);
  next.clReleaseEvent(marker);
  return code == CL_SUCCESS;
}

Submitted submit(const Command& command, Queue& queue, const Request& request) {
  Submitted done;
  bool needs_turn = false;
  bool is_traced = false;
  {
    const Lock lock(advice_mutex);
    const bool is_ready = command.at.waits == 0 && !queue.is_busy();
    if (command.blocks && request.account != nullptr) {
      needs_turn = !is_ready && queue.is_in_order && turn_budget.take(kSecondsForTurn);
      done.is_timed = is_ready;
    }
    is_traced = wants_device_time(queue);
  }
  const uint64_t called_at = now();
  if (needs_turn) done.is_timed = wait_for_turn(command.at);
  done.start = needs_turn ? now() : called_at;
  done.code = is_traced || request.wants_event ? submit_with_event(command, done.event)
                                               : command.submit(command.at.event);
  done.end = now();
  if (done.code != CL_SUCCESS) return done;

  const Lock lock(advice_mutex);
  note_command(queue, command.at);
  if (command.blocks)
    queue.device->waited_nanoseconds += (done.is_timed ? done.start : done.end) - called_at;
  if (!is_tracing()) return done;
  const uint32_t name = number_of_name(command.name);
  const uint32_t site = request.account != nullptr ? request.account->number() : kNoSite;
  if (needs_turn)
    trace_call({called_at, done.start - called_at, 0, name, site, 0, Activity::kWait});
  trace_call({done.start, done.end - done.start, request.bytes, name, site, 0, request.activity},
             &queue, is_traced ? done.event : nullptr);
  return done;
}

// This is the busiest path, so without a trace it reads no clock.
cl_int launch(const Command& command, Queue& queue) {
  bool is_traced = false;
  if (is_tracing()) {
    const Lock lock(advice_mutex);
    is_traced = wants_device_time(queue);
  }
  OwnEvent event;
  const uint64_t start = is_tracing() ? now() : 0;
  const cl_int code =
      is_traced ? submit_with_event(command, event) : command.submit(command.at.event);
  const uint64_t end = is_tracing() ? now() : 0;
  if (code != CL_SUCCESS) return code;

  std::unique_lock lock(advice_mutex);
  note_command(queue, command.at);
  if (const Kernel* kernel = find_kernel(command.kernel)) {
    note_arguments(*kernel, queue);
    trace_call({start, end - start, 0, kernel->name, kNoSite, 0, Activity::kLaunch}, &queue, event);
  }
  queue.launches_at_last = ++totals.launches;
  if (totals.launches % kLaunchesBetweenPolls != 1 && !is_record_due()) return code;
  lock.unlock();
  trace_ended_commands();
  lock.lock();
  keep_log_fresh(now());
  return code;
}

}  // namespace zcopy::advise
