#include "advise/timing.hpp"

#include <unistd.h>

#include <chrono>
#include <memory>
#include <optional>
#include <set>

#include "advise/readers.hpp"

namespace zcopy::advise {
namespace {

constexpr double kLongestTurnSeconds = 10;
// In the trace, queues are numbered after the last possible thread.
constexpr uint64_t kFirstQueueTrack = 1 << 23;

// A command whose end has not been seen.
struct Running {
  Running() = default;
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    if (event != nullptr) next.clReleaseEvent(event);
  }

  Timed timed;
  cl_command_queue queue = nullptr;
  cl_event event = nullptr;
  uint64_t enqueued_at = 0;
  uint64_t counted_nanoseconds = 0;
};

struct Timing {
  std::map<cl_event, std::shared_ptr<Running>> running;
  size_t running_after_poll = 0;
  // The property lists that the program gave, for the queues that it did not ask to profile.
  std::map<cl_command_queue, std::vector<cl_queue_properties>> disguised;
  std::map<cl_command_queue, uint64_t> tracks;
  std::set<cl_event> open_user_events;
  bool turn_was_missed = false;
};

Timing& timing() {
  static auto* const instance = new Timing;
  return *instance;
}

// On a clock that all processes share.
uint64_t now_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void trace(const Timed& timed, const char* category, uint64_t track, uint64_t start,
           uint64_t nanoseconds) {
  if (!is_tracing()) return;
  add_to_trace({{"name", timed.name},
                {"cat", category},
                {"ph", "X"},
                {"ts", static_cast<double>(start) / 1e3},
                {"dur", static_cast<double>(nanoseconds) / 1e3},
                {"pid", getpid()},
                {"tid", track},
                {"args", {{"bytes", timed.bytes}}}});
}

uint64_t track_of(cl_command_queue queue) {
  const auto [place, is_new] =
      timing().tracks.try_emplace(queue, kFirstQueueTrack + timing().tracks.size());
  if (is_new && is_tracing()) {
    add_to_trace({{"name", "thread_name"},
                  {"ph", "M"},
                  {"pid", getpid()},
                  {"tid", place->second},
                  {"args", {{"name", "queue " + std::to_string(timing().tracks.size())}}}});
  }
  return place->second;
}

// Accounts for the commands that have ended. The program may read a download once this returns.
void poll_commands(bool may_watch = true) {
  std::vector<std::shared_ptr<Running>> all;
  {
    const Lock lock(advice_mutex());
    for (const auto& [event, running] : timing().running) all.push_back(running);
  }
  for (const auto& one : all) {
    const auto status =
        info<cl_int>(next.clGetEventInfo, one->event, CL_EVENT_COMMAND_EXECUTION_STATUS);
    if (status > CL_COMPLETE) continue;
    const auto at = [&](cl_profiling_info moment) {
      return info<cl_ulong>(next.clGetEventProfilingInfo, one->event, moment);
    };
    const uint64_t queued = at(CL_PROFILING_COMMAND_QUEUED);
    const uint64_t start = std::max(queued, at(CL_PROFILING_COMMAND_START));
    const uint64_t took = std::max(start, at(CL_PROFILING_COMMAND_END)) - start;
    const Lock lock(advice_mutex());
    if (timing().running.erase(one->event) == 0 || status != CL_COMPLETE) continue;
    trace(one->timed, "device", track_of(one->queue), one->enqueued_at + start - queued, took);
    if (Account* account = one->timed.account) {
      account->tally.nanoseconds += took - std::min(took, one->counted_nanoseconds);
      if (may_watch) watch_for_readers(*account, one->timed.download);
    }
  }
  const Lock lock(advice_mutex());
  timing().running_after_poll = timing().running.size();
  write_ledger();
}

cl_command_queue disguise(cl_command_queue queue, bool profiles,
                          std::vector<cl_queue_properties> given) {
  const Lock lock(advice_mutex());
  timing().disguised.erase(queue);
  if (queue != nullptr && !profiles) timing().disguised[queue] = std::move(given);
  return queue;
}

std::optional<std::vector<cl_queue_properties>> disguise_of(cl_command_queue queue) {
  const Lock lock(advice_mutex());
  const auto found = timing().disguised.find(queue);
  if (found == timing().disguised.end()) return std::nullopt;
  return found->second;
}

void install_queue_disguise(cl_icd_dispatch& table) {
  table.clCreateCommandQueue = [](cl_context context, cl_device_id device,
                                  cl_command_queue_properties flags, cl_int* code) {
    return disguise(
        next.clCreateCommandQueue(context, device, flags | CL_QUEUE_PROFILING_ENABLE, code),
        (flags & CL_QUEUE_PROFILING_ENABLE) != 0, {});
  };
  table.clCreateCommandQueueWithProperties = [](cl_context context, cl_device_id device,
                                                const cl_queue_properties* list, cl_int* code) {
    std::vector<cl_queue_properties> given;
    std::vector<cl_queue_properties> changed;
    cl_queue_properties flags = 0;
    for (const auto* pair = list; pair != nullptr && pair[0] != 0; pair += 2) {
      given.insert(given.end(), pair, pair + 2);
      if (pair[0] == CL_QUEUE_PROPERTIES) flags = pair[1];
      if (pair[0] != CL_QUEUE_PROPERTIES) changed.insert(changed.end(), pair, pair + 2);
    }
    if (list != nullptr) given.push_back(0);
    changed.insert(changed.end(), {CL_QUEUE_PROPERTIES, flags | CL_QUEUE_PROFILING_ENABLE, 0});
    const bool unchanged = (flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE)) != 0;
    return disguise(next.clCreateCommandQueueWithProperties(
                        context, device, unchanged ? list : changed.data(), code),
                    unchanged, given);
  };
  table.clGetCommandQueueInfo = [](cl_command_queue queue, cl_command_queue_info name,
                                   size_t capacity, void* out, size_t* out_bytes) {
    const auto given = disguise_of(queue);
    if (given && name == CL_QUEUE_PROPERTIES_ARRAY) {
      return tools::answer_bytes(given->data(), given->size() * sizeof(cl_queue_properties),
                                 capacity, given->empty() ? nullptr : out, out_bytes);
    }
    const cl_int code = next.clGetCommandQueueInfo(queue, name, capacity, out, out_bytes);
    if (code == CL_SUCCESS && given && name == CL_QUEUE_PROPERTIES && out != nullptr)
      *static_cast<cl_bitfield*>(out) &= ~cl_bitfield{CL_QUEUE_PROFILING_ENABLE};
    return code;
  };
  table.clGetEventProfilingInfo = [](cl_event event, auto... rest) {
    return disguise_of(info<cl_command_queue>(next.clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE))
               ? CL_PROFILING_INFO_NOT_AVAILABLE
               : next.clGetEventProfilingInfo(event, rest...);
  };
}

template <class Function, class... Arguments>
cl_int timed_wait(const char* name, Function function, Arguments... arguments) {
  cl_int code = CL_SUCCESS;
  time_call({name}, [&] { code = function(arguments...); });
  poll_commands();
  return code;
}

}  // namespace

bool is_tracing() {
  static const bool tracing = std::getenv(kAdviseVariable) == std::string_view(kTrace);
  return tracing;
}

bool reach_turn(const Enqueue& enqueue) {
  {
    const Lock lock(advice_mutex());
    if (timing().turn_was_missed || !timing().open_user_events.empty()) return false;
  }
  const double start = seconds_running();
  if (await_turn(enqueue.queue, enqueue.waits, enqueue.wait_list, kLongestTurnSeconds)) return true;
  const Lock lock(advice_mutex());
  timing().turn_was_missed |= seconds_running() - start > kLongestTurnSeconds;
  return false;
}

cl_int time_command(const Timed& timed, const Command& command) {
  const Enqueue& enqueue = command.at;
  const Submit& submit = command.submit;
  if (timed.account == nullptr && !is_tracing()) return submit(enqueue.event);
  const uint64_t called_at = now_nanoseconds();
  // A blocking call's time is the transfer's only if it has no kernel to wait for.
  const bool call_counts = !command.blocks || reach_turn(enqueue);
  const auto running = std::make_shared<Running>();
  running->timed = timed;
  running->queue = enqueue.queue;
  running->enqueued_at = now_nanoseconds();
  if (const cl_int code = submit(&running->event); code != CL_SUCCESS) return code;
  const uint64_t returned_at = now_nanoseconds();
  if (enqueue.event != nullptr) next.clRetainEvent(*enqueue.event = running->event);
  bool are_many = false;
  {
    const Lock lock(advice_mutex());
    if (call_counts) running->counted_nanoseconds = returned_at - running->enqueued_at;
    if (timed.account != nullptr) {
      timed.account->tally.count += timed.bytes > 0 ? 1 : 0;
      timed.account->tally.bytes += timed.bytes;
      timed.account->tally.nanoseconds += running->counted_nanoseconds;
    }
    trace(timed, "host", gettid(), called_at, returned_at - called_at);
    timing().running[running->event] = running;
    are_many = timing().running.size() > 2 * timing().running_after_poll + 64;
  }
  if (command.blocks || are_many) poll_commands(command.blocks);
  return CL_SUCCESS;
}

void time_call(const Timed& timed, const std::function<void()>& call) {
  const uint64_t start = now_nanoseconds();
  call();
  const uint64_t took = now_nanoseconds() - start;
  const Lock lock(advice_mutex());
  trace(timed, "host", gettid(), start, took);
  if (timed.account != nullptr) timed.account->tally.nanoseconds += took;
}

void leave_unwatched(Span addresses) {
  for (const auto& [event, running] : timing().running) {
    Span& target = running->timed.download;
    if (target.overlaps(addresses)) target = {};
  }
}

void install_timing(cl_icd_dispatch& table) {
  install_queue_disguise(table);
  table.clFinish = [](auto... all) { return timed_wait("clFinish", next.clFinish, all...); };
  table.clWaitForEvents = [](auto... all) {
    return timed_wait("clWaitForEvents", next.clWaitForEvents, all...);
  };
  table.clBuildProgram = [](auto... all) {
    return timed_wait("clBuildProgram", next.clBuildProgram, all...);
  };
  table.clGetEventInfo = [](cl_event event, cl_event_info name, size_t capacity, void* out,
                            size_t* out_bytes) {
    const cl_int code = next.clGetEventInfo(event, name, capacity, out, out_bytes);
    if (code == CL_SUCCESS && name == CL_EVENT_COMMAND_EXECUTION_STATUS && out != nullptr &&
        *static_cast<cl_int*>(out) == CL_COMPLETE)
      poll_commands();
    return code;
  };
  table.clSetEventCallback = [](auto... all) {
    {
      const Lock lock(advice_mutex());
      leave_unwatched(all_addresses().hull());
    }
    return next.clSetEventCallback(all...);
  };
  table.clCreateUserEvent = [](auto... all) {
    cl_event event = next.clCreateUserEvent(all...);
    const Lock lock(advice_mutex());
    if (event != nullptr) timing().open_user_events.insert(event);
    return event;
  };
  table.clSetUserEventStatus = [](cl_event event, cl_int status) {
    {
      const Lock lock(advice_mutex());
      if (status <= CL_COMPLETE) timing().open_user_events.erase(event);
    }
    return next.clSetUserEventStatus(event, status);
  };
}

void forget_commands() {
  for (const auto& [event, running] : timing().running) running->event = nullptr;
  timing() = {};
}

}  // namespace zcopy::advise
