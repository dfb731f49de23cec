#include "opencl/queue.hpp"

#include "opencl/later.hpp"
#include "opencl/proxy_events.hpp"

namespace zcopy::core {
namespace {

cl_uint count(Events events) { return static_cast<cl_uint>(events.size()); }
const cl_event* list(Events events) { return events.empty() ? nullptr : events.data(); }

}  // namespace

QueueHandle create_queue(cl_context context, cl_device_id device,
                         cl_command_queue_properties properties) {
  return QueueHandle(
      checked("clCreateCommandQueue", clCreateCommandQueue, context, device, properties));
}

std::shared_ptr<ContextQueues> ContextQueues::of(cl_context context) {
  struct Table {
    Mutex<Rank::kTable> mutex;
    std::map<cl_context, std::weak_ptr<ContextQueues>> contexts;
  };
  auto& [mutex, contexts] = immortal<Table>();
  const std::scoped_lock lock(mutex);
  std::erase_if(contexts, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<ContextQueues> found = contexts[context].lock();
  if (!found) {
    found = std::make_shared<ContextQueues>();
    contexts[context] = found;
  }
  return found;
}

std::vector<Work> ContextQueues::all_work() {
  std::vector<Work> work;
  const std::scoped_lock lock(mutex_);
  work.reserve(left_behind_.size() + queues_.size());
  for (const Event& marker : left_behind_) work.push_back({nullptr, marker});
  for (const Queue* queue : queues_) {
    work.push_back({queue->weak_from_this().lock(), {}});
    // One that is being destroyed has yet to leave its marker.
    if (!work.back().queue) work.back().end = queue->marker();
  }
  return work;
}

std::shared_ptr<Queue> Queue::make(QueueHandle handle, Traits traits) {
  auto queue = std::make_shared<Queue>(std::move(handle), std::move(traits));
  if (ContextQueues* known = queue->traits_.context_queues.get()) {
    if (tracing()) queue->track_ = std::make_unique<Track>(queue->get());
    const std::scoped_lock lock(known->mutex_);
    queue->listed_ = known->queues_.insert(known->queues_.end(), queue.get());
  }
  return queue;
}

Queue::Queue(QueueHandle handle, Traits traits)
    : handle_(std::move(handle)),
      traits_(std::move(traits)),
      context_(info<cl_context>(clGetCommandQueueInfo, get(), CL_QUEUE_CONTEXT)),
      in_order_(
          (info<cl_command_queue_properties>(clGetCommandQueueInfo, get(), CL_QUEUE_PROPERTIES) &
           CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0),
      has_more_threads_(!traits_.is_own) {}

Queue::~Queue() {
  if (listed_ == decltype(listed_)()) return;
  ContextQueues& known = *traits_.context_queues;
  const std::scoped_lock lock(known.mutex_);
  known.queues_.erase(listed_);
  logging_failure("marking the end of a released queue", [&] {
    std::list<Event>& left = known.left_behind_;
    if (known.watchers > 0) left.push_back(marker());
    // Looking at two for each that is added keeps the list short, at a constant cost.
    for (int i = 0; i < 2 && !left.empty(); ++i) {
      if (status_of(left.front().get()) > CL_COMPLETE) left.push_back(left.front());
      left.pop_front();
    }
  });
}

void Queue::note_thread() const {
  const std::thread::id mine = std::this_thread::get_id();
  std::thread::id first;
  if (first_thread_ != mine && !has_more_threads_ &&
      !first_thread_.compare_exchange_strong(first, mine)) {
    has_more_threads_ = true;
  }
}

void Queue::barrier(Events events) const {
  note_thread();
  // Some drivers never start a command that waits for an event which has already failed.
  throw_if_failed(events);
  for (cl_event event : events) flush_queue_of(event, get());
  if (!events.empty()) {
    if (traits_.needs_proxy_events) {
      enqueue_barrier(ProxyEvents(context_, events).get());
    } else {
      enqueue_barrier(events);
    }
  }
  if (!in_order_) enqueue_barrier({});
}

void Queue::enqueue_barrier(Events events) const {
  check(clEnqueueBarrierWithWaitList(get(), count(events), list(events), nullptr),
        "clEnqueueBarrierWithWaitList");
}

void Queue::follow(const Queue& other) const {
  if (other.get() == get()) return barrier();
  follow(other.marker().get());
}

void Queue::follow(cl_event event) const {
  barrier(queue_of(event) == get() ? Events() : Events(&event, 1));
}

void Queue::follow_even_if_failed(const Queue& other) const {
  const Event end = other.marker();
  const Event proxy = create_user_event(context_);
  when_ended(end, [proxy] { end_user_event(proxy, true); });
  follow(proxy.get());
}

Event Queue::marker(Events events) const {
  throw_if_failed(events);
  if (events.empty() || !traits_.needs_proxy_events) return enqueue_marker(events);
  const ProxyEvents proxies(context_, events);
  return proxies.with_failures(enqueue_marker(proxies.get()));
}

Event Queue::enqueue_marker(Events events) const {
  // With a wait list, a marker on an out-of-order queue waits for that list alone.
  const Event earlier = events.empty() || in_order_ ? Event() : marker();
  std::vector<cl_event> all;
  if (earlier) {
    all.assign(events.begin(), events.end());
    all.push_back(earlier.get());
    events = all;
  }
  Event event;
  check(clEnqueueMarkerWithWaitList(get(), count(events), list(events), event.out()),
        "clEnqueueMarkerWithWaitList");
  if (!event) fail_promise("clEnqueueMarkerWithWaitList gave no event");
  flush();
  return event;
}

void Queue::wait(cl_event event) const {
  const Track::Span span(track_.get(), "wait", 0, true);
  try {
    // Unlike clFinish, a marker does not wait for what other threads enqueue meanwhile.
    const Event all_earlier = event != nullptr ? Event() : marker();
    if (all_earlier) event = all_earlier.get();
    counters().waits += 1;
    const cl_int code = clWaitForEvents(1, &event);
    const cl_int status = status_of(event);
    if (status < 0) fail_command(status);
    check(code, "clWaitForEvents");
    if (status != CL_COMPLETE) fail_promise("clWaitForEvents returned before its event had ended");
  } catch (const Error&) {
    // The caller may free memory next, so the commands must be over whatever went wrong.
    clFinish(get());
    throw;
  }
}

void Queue::finish() const {
  if (traits_.distrusts_finish) return wait();
  const Track::Span span(track_.get(), "wait", 0, true);
  counters().waits += 1;
  const cl_int code = clFinish(get());
  if (code == CL_SUCCESS) return;
  logging_failure("waiting after clFinish had failed", [&] { wait(); });
  // These are how drivers report a kernel that crashed.
  if (code == CL_INVALID_COMMAND_QUEUE || code == CL_OUT_OF_RESOURCES) fail_command(code);
  fail_call(code, "clFinish");
}

void Queue::finish_with_read(void* to, cl_mem from, size_t bytes) const {
  assert(can_finish_with_read());
  const Track::Span span(track_.get(), "wait", 0, true);
  counters().waits += 1;
  check(clEnqueueReadBuffer(get(), from, CL_TRUE, 0, bytes, to, 0, nullptr, nullptr),
        "a copy command");
}

void Queue::wait_for_foreign(Events events) const {
  FirstFailure failure;
  for (cl_event event : events) {
    failure.attempt([&] {
      if (queue_of(event) != get()) wait(event);
    });
  }
  failure.rethrow();
}

}  // namespace zcopy::core
