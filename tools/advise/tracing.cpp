#include "advise/tracing.hpp"

#include <unistd.h>

#include "advise/ledger.hpp"

namespace zcopy::advise {
namespace {

constexpr size_t kMostTraced = 1 << 14;

struct Traced {
  Event call;
  OwnEvent event;
};
using TracedByTrack = std::map<uint32_t, std::deque<Traced>>;
auto* traced = new TracedByTrack;
size_t traced_count = 0;
constinit Budget event_budget(0.025);
thread_local uint32_t thread_number = 0;

// The property lists that the program gave, for the queues that it did not ask to profile.
auto& disguised = *new std::map<cl_command_queue, std::vector<cl_queue_properties>>;

// Takes the first of a track that comes after `track`, which it sets.
std::optional<Traced> oldest_from(uint32_t& track) {
  const Lock lock(advice_mutex);
  const auto place = traced->lower_bound(track);
  if (place == traced->end()) return std::nullopt;
  track = place->first;
  return place->second.front();
}

void trace_command(const Traced& one, uint32_t track) {
  const auto at = [&](cl_profiling_info moment) {
    return info<cl_ulong>(next.clGetEventProfilingInfo, one.event.get(), moment);
  };
  const uint64_t queued = at(CL_PROFILING_COMMAND_QUEUED);
  const uint64_t start = std::max(queued, at(CL_PROFILING_COMMAND_START));
  const uint64_t end = std::max(start, at(CL_PROFILING_COMMAND_END));
  const Lock lock(advice_mutex);
  const auto place = traced->find(track);
  // Another thread may have been quicker.
  if (place == traced->end() || place->second.front().event != one.event) return;
  place->second.pop_front();
  if (place->second.empty()) traced->erase(place);
  --traced_count;
  Event command = one.call;
  command.start += start - queued;
  command.nanoseconds = end - start;
  command.track = track;
  if (end != 0) add_to_trace(command);
}

cl_command_queue note_queue(cl_command_queue queue, bool is_disguised,
                            std::vector<cl_queue_properties> given) {
  const Lock lock(advice_mutex);
  forget_queue(queue);
  disguised.erase(queue);
  if (queue != nullptr && is_disguised) disguised[queue] = std::move(given);
  return queue;
}

std::optional<std::vector<cl_queue_properties>> disguise_of(cl_command_queue queue) {
  const Lock lock(advice_mutex);
  const auto found = disguised.find(queue);
  if (found == disguised.end()) return std::nullopt;
  return found->second;
}

bool needs_disguise(cl_bitfield flags) {
  return is_tracing() && (flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE)) == 0;
}

cl_command_queue create_queue(cl_context context, cl_device_id device,
                              cl_command_queue_properties flags, cl_int* code) {
  const bool changes = needs_disguise(flags);
  if (changes) flags |= CL_QUEUE_PROFILING_ENABLE;
  return note_queue(next.clCreateCommandQueue(context, device, flags, code), changes, {});
}

cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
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
  const bool changes = needs_disguise(flags);
  return note_queue(next.clCreateCommandQueueWithProperties(context, device,
                                                            changes ? changed.data() : list, code),
                    changes, given);
}

cl_int queue_info(cl_command_queue queue, cl_command_queue_info name, size_t capacity, void* out,
                  size_t* out_bytes) {
  const auto given = disguise_of(queue);
  if (given && name == CL_QUEUE_PROPERTIES_ARRAY) {
    return tools::answer_bytes(given->data(), given->size() * sizeof(cl_queue_properties), capacity,
                               given->empty() ? nullptr : out, out_bytes);
  }
  const cl_int code = next.clGetCommandQueueInfo(queue, name, capacity, out, out_bytes);
  if (code == CL_SUCCESS && given && name == CL_QUEUE_PROPERTIES && out != nullptr)
    *static_cast<cl_bitfield*>(out) &= ~cl_bitfield{CL_QUEUE_PROFILING_ENABLE};
  return code;
}

}  // namespace

bool wants_device_time(const Queue& queue) {
  // As measured on PoCL and on NVIDIA's driver.
  const double cost = queue.device->home == kInHost ? 3e-6 : 1e-5;
  return is_tracing() && queue.is_profiled && traced_count < kMostTraced && event_budget.take(cost);
}

void trace_call(Event call, Queue* queue, OwnEvent event) {
  if (!is_tracing()) return;
  if (thread_number == 0) thread_number = gettid();
  call.track = thread_number;
  add_to_trace(call);
  if (!event) return;
  (*traced)[queue->track].push_back({call, std::move(event)});
  ++traced_count;
}

void trace_ended_commands() {
  uint32_t track = 0;
  while (const std::optional<Traced> oldest = is_tracing() ? oldest_from(track) : std::nullopt) {
    if (status_of(oldest->event.get()) > CL_COMPLETE) {
      ++track;
    } else {
      trace_command(*oldest, track);
    }
  }
}

void install_queue_hooks(cl_icd_dispatch& table) {
  table.clCreateCommandQueue = create_queue;
  table.clCreateCommandQueueWithProperties = create_queue_with_properties;
  table.clGetCommandQueueInfo = queue_info;
  table.clGetEventProfilingInfo = [](cl_event event, auto... rest) {
    {
      const Lock lock(advice_mutex);
      note_event_query();
    }
    return is_tracing() && disguise_of(info<cl_command_queue>(next.clGetEventInfo, event,
                                                              CL_EVENT_COMMAND_QUEUE))
               ? CL_PROFILING_INFO_NOT_AVAILABLE
               : next.clGetEventProfilingInfo(event, rest...);
  };
}

// The child may not call the driver, so the events are not released.
void forget_traced_commands() {
  traced = new TracedByTrack;
  traced_count = 0;
  thread_number = 0;
}

}  // namespace zcopy::advise
