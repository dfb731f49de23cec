#include "advise/queues.hpp"

#include <unordered_map>

namespace zcopy::advise {
namespace {

auto& all_queues = *new std::deque<Queue>;
auto& queues_by_handle = *new std::unordered_map<cl_command_queue, Queue*>;
auto& spare_queues = *new std::vector<Queue*>;
size_t busy_queues = 0;
uint64_t event_queries = 0;

void count_needless_wait(Queue& queue, const Queue::Wait& wait) {
  WaitTally& tally = wait.account->tally.waits;
  ++tally.needless_count;
  tally.needless_nanoseconds += wait.nanoseconds;
  if (wait.was_busy) {
    ++tally.drain_count;
    tally.idle_nanoseconds += std::min(wait.nanoseconds, now() - wait.ended_at);
  }
  queue.needless_waits.insert(wait.account);
}

void settle_doubted_wait(Queue& queue) {
  if (!queue.doubted_wait) return;
  if (queue.doubted_wait->queries_before == event_queries && !queue.shares_objects)
    count_needless_wait(queue, *queue.doubted_wait);
  queue.doubted_wait.reset();
}

// A wait for nothing but transfers is, with their calls, just the time that they cost the host.
void time_transfers(Queue& queue, uint64_t waited) {
  Queue::Enqueued all;
  for (const auto& [account, enqueued] : queue.transfers) {
    all.count += enqueued.count;
    all.bytes += enqueued.bytes;
  }
  if (all.bytes == 0 || all.count != queue.commands) return;
  for (const auto& [account, enqueued] : queue.transfers) {
    const double share = static_cast<double>(enqueued.bytes) / static_cast<double>(all.bytes);
    TransferTally& tally = account->tally.transfers;
    tally.add_timed(
        enqueued.count, enqueued.bytes,
        enqueued.nanoseconds + static_cast<uint64_t>(share * static_cast<double>(waited)));
    tally.enqueue_nanoseconds -= enqueued.nanoseconds;
  }
  queue.device->waited_nanoseconds -= waited;
}

void count_command_on(Queue& queue) {
  if (!queue.is_busy()) ++busy_queues;
  ++queue.commands;
}

// Its earlier waits may have been needed after all, so only their count and time stay.
void mark_as_sharing(Queue& queue) {
  queue.shares_objects = true;
  for (Account* account : std::exchange(queue.needless_waits, {})) {
    WaitTally& tally = account->tally.waits;
    tally = {tally.count, tally.nanoseconds};
  }
}

}  // namespace

Queue* queue_of(cl_command_queue handle) {
  {
    const Lock lock(advice_mutex);
    if (const auto found = queues_by_handle.find(handle); found != queues_by_handle.end())
      return found->second;
  }
  auto* const id = info<cl_device_id>(next.clGetCommandQueueInfo, handle, CL_QUEUE_DEVICE);
  if (id == nullptr) return nullptr;
  Device& device = device_of(id);
  const auto flags = info<cl_bitfield>(next.clGetCommandQueueInfo, handle, CL_QUEUE_PROPERTIES);
  const Lock lock(advice_mutex);
  Queue*& queue = queues_by_handle[handle];
  if (queue != nullptr) return queue;
  if (spare_queues.empty()) {
    const auto track = kFirstQueueTrack + static_cast<uint32_t>(all_queues.size());
    spare_queues.push_back(&all_queues.emplace_back(Queue{&device, false, false, track}));
  }
  queue = spare_queues.back();
  spare_queues.pop_back();
  *queue = {&device, (flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0,
            (flags & CL_QUEUE_PROFILING_ENABLE) != 0, queue->track};
  return queue;
}

void forget_queue(cl_command_queue handle) {
  const auto old = queues_by_handle.extract(handle);
  if (!old) return;
  note_empty(*old.mapped());
  spare_queues.push_back(old.mapped());
}

void note_command(Queue& queue, const Enqueue& enqueued) {
  settle_doubted_wait(queue);
  count_command_on(queue);
  queue.last_event = enqueued.event != nullptr ? *enqueued.event : nullptr;
}

void note_use(Queue& queue, Object& object, Use use) {
  use_object(object, use);
  queue.owes_host |= object.is_shared_with_host;
  Queue* const earlier = std::exchange(object.queue, &queue);
  if (earlier == nullptr || earlier == &queue) return;
  mark_as_sharing(*earlier);
  mark_as_sharing(queue);
}

void note_empty(Queue& queue) {
  if (queue.is_busy()) --busy_queues;
  queue.owes_host = false;
  queue.commands = 0;
  queue.transfers.clear();
}

void note_wait(Queue& queue, Account& account, uint64_t start, uint64_t end) {
  time_transfers(queue, end - start);
  // Of two waits in a row, only the second is needless for sure.
  queue.doubted_wait.reset();
  if (queue.is_in_order && !queue.owes_host)
    queue.doubted_wait = {&account, end - start, end, queue.is_busy(), event_queries};
  note_empty(queue);
}

void note_event_query() { ++event_queries; }

void distrust_queues() {
  for (const auto& [handle, queue] : queues_by_handle) {
    count_command_on(*queue);
    queue->owes_host = true;
    queue->last_event = nullptr;
    queue->doubted_wait.reset();
  }
}

bool works_alone(const Queue& queue) { return busy_queues == (queue.is_busy() ? 1 : 0); }

}  // namespace zcopy::advise
