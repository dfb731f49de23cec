#include "opencl/queue.hpp"

#include <map>
#include <mutex>

#include "opencl/device.hpp"

namespace zcopy::core {
namespace {

struct QueueList {
  std::mutex mutex;
  std::vector<std::pair<cl_context, std::weak_ptr<Queue>>> queues;
  std::map<cl_context, std::weak_ptr<LeftWork>> left_work;
};

// Never destroyed, because objects may be released from static destructors.
QueueList& queue_list() {
  static auto* const list = new QueueList;
  return *list;
}

cl_int status_of(cl_event event) {
  cl_int status = CL_COMPLETE;
  const cl_int code =
      clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  if (code == kNvidiaKernelCrashed) return code;
  check(code, "clGetEventInfo");
  return status;
}

cl_command_queue queue_of(cl_event event) {
  return info<cl_command_queue>(clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE);
}

cl_uint count(Events events) { return static_cast<cl_uint>(events.size()); }
const cl_event* list(Events events) { return events.empty() ? nullptr : events.data(); }

}  // namespace

bool has_failed(cl_event event) { return status_of(event) < 0; }

// Only the wait, which returns at once, makes the command's effects visible to the host.
bool has_completed(cl_event event) {
  return status_of(event) == CL_COMPLETE && clWaitForEvents(1, &event) == CL_SUCCESS;
}

void throw_if_failed(Events events) {
  for (cl_event event : events) {
    if (const cl_int status = status_of(event); status < 0) fail_command(status);
  }
}

QueueHandle create_queue(cl_context context, cl_device_id device,
                         cl_command_queue_properties properties) {
  return QueueHandle(
      checked("clCreateCommandQueue", clCreateCommandQueue, context, device, properties));
}

std::shared_ptr<LeftWork> LeftWork::watch(cl_context context) {
  QueueList& all = queue_list();
  const std::scoped_lock lock(all.mutex);
  std::erase_if(all.left_work, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<LeftWork> watched = all.left_work[context].lock();
  if (!watched) all.left_work[context] = watched = std::make_shared<LeftWork>();
  return watched;
}

void LeftWork::add(Event marker) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(markers_, [](const Event& old) { return status_of(old.get()) <= CL_COMPLETE; });
  markers_.push_back(std::move(marker));
}

std::vector<Event> LeftWork::markers() {
  const std::scoped_lock lock(mutex_);
  return markers_;
}

std::shared_ptr<Queue> Queue::make(QueueHandle handle, std::shared_ptr<Counters> counters) {
  auto queue = std::make_shared<Queue>(std::move(handle), std::move(counters));
  queue->listed_ = true;
  if (tracing()) queue->track_ = std::make_unique<Track>(queue->get());
  QueueList& all = queue_list();
  const std::scoped_lock lock(all.mutex);
  std::erase_if(all.queues, [](const auto& entry) { return entry.second.expired(); });
  all.queues.emplace_back(queue->context(), queue);
  return queue;
}

std::vector<std::shared_ptr<Queue>> Queue::all_in(cl_context context) {
  std::vector<std::shared_ptr<Queue>> found;
  QueueList& all = queue_list();
  const std::scoped_lock lock(all.mutex);
  for (const auto& [owner, weak] : all.queues) {
    if (owner != context) continue;
    if (auto queue = weak.lock()) found.push_back(std::move(queue));
  }
  return found;
}

Queue::Queue(QueueHandle handle, std::shared_ptr<Counters> counters)
    : handle_(std::move(handle)),
      counters_(std::move(counters)),
      context_(info<cl_context>(clGetCommandQueueInfo, get(), CL_QUEUE_CONTEXT)),
      in_order_(
          (info<cl_command_queue_properties>(clGetCommandQueueInfo, get(), CL_QUEUE_PROPERTIES) &
           CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0),
      on_cpu_(is_cpu_device(info<cl_device_id>(clGetCommandQueueInfo, get(), CL_QUEUE_DEVICE))) {}

Queue::~Queue() {
  ignoring_failure([&] {
    std::unique_lock lock(queue_list().mutex);
    const auto found = queue_list().left_work.find(context_);
    const auto watched =
        listed_ && found != queue_list().left_work.end() ? found->second.lock() : nullptr;
    lock.unlock();
    if (watched) watched->add(marker());
  });
}

void Queue::barrier(Events events) const {
  has_one_thread();
  if (!events.empty()) {
    // Some drivers never start a command that waits for an event which has already failed.
    throw_if_failed(events);
    flush_queues_of(events);
    check(clEnqueueBarrierWithWaitList(get(), count(events), list(events), nullptr),
          "clEnqueueBarrierWithWaitList");
  }
  if (!in_order_) {
    check(clEnqueueBarrierWithWaitList(get(), 0, nullptr, nullptr), "clEnqueueBarrierWithWaitList");
  }
}

void Queue::follow(const Queue& other) const {
  if (other.get() == get()) return barrier();
  follow(other.marker().get());
}

void Queue::follow(cl_event event) const {
  barrier(queue_of(event) == get() ? Events() : Events(&event, 1));
}

Event Queue::marker(Events events) const {
  throw_if_failed(events);
  Event event;
  std::vector<cl_event> all;
  // With a wait list, a marker on an out-of-order queue waits for that list alone.
  const Event earlier = events.empty() || in_order_ ? Event() : marker();
  if (earlier) {
    all.assign(events.begin(), events.end());
    all.push_back(earlier.get());
    events = all;
  }
  check(clEnqueueMarkerWithWaitList(get(), count(events), list(events), event.out()),
        "clEnqueueMarkerWithWaitList");
  flush();
  return event;
}

void Queue::wait(cl_event event) const {
  const Track::Span span(track_.get(), "wait", 0, true);
  counters_->waits += 1;
  try {
    // Unlike clFinish, a marker does not wait for what other threads enqueue meanwhile.
    const Event all_earlier = event != nullptr ? Event() : marker();
    if (all_earlier) event = all_earlier.get();
    const cl_int code = clWaitForEvents(1, &event);
    throw_if_failed({&event, 1});
    check(code, "clWaitForEvents");
  } catch (const Error&) {
    // The caller may free memory next, so the commands must be over whatever went wrong.
    clFinish(get());
    throw;
  }
}

void Queue::finish() const {
  const Track::Span span(track_.get(), "wait", 0, true);
  counters_->waits += 1;
  const cl_int code = clFinish(get());
  if (code == CL_SUCCESS) return;
  ignoring_failure([&] { wait(); });
  // These are how drivers report a kernel that crashed.
  if (code == CL_INVALID_COMMAND_QUEUE || code == CL_OUT_OF_RESOURCES) fail_command(code);
  fail_call(code, "clFinish");
}

bool Queue::has_one_thread() const {
  if (has_more_threads_) return false;
  const std::thread::id mine = std::this_thread::get_id();
  std::thread::id first;
  if (first_thread_ != mine && !first_thread_.compare_exchange_strong(first, mine)) {
    has_more_threads_ = true;
  }
  return !has_more_threads_;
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

void Queue::flush() const { check(clFlush(get()), "clFlush"); }

void Queue::flush_queues_of(Events events) const {
  for (cl_event event : events) {
    // The queue of a finished command may be gone.
    if (status_of(event) != CL_QUEUED) continue;
    cl_command_queue other = queue_of(event);
    if (other != nullptr && other != get()) check(clFlush(other), "clFlush");
  }
}

void enqueue_write(const Queue& queue, cl_mem to, size_t offset, const void* from, size_t bytes,
                   cl_event* done) {
  check(clEnqueueWriteBuffer(queue.get(), to, CL_FALSE, offset, bytes, from, 0, nullptr, done),
        "clEnqueueWriteBuffer");
}

void enqueue_read(const Queue& queue, void* to, cl_mem from, size_t offset, size_t bytes,
                  cl_event* done) {
  check(clEnqueueReadBuffer(queue.get(), from, CL_FALSE, offset, bytes, to, 0, nullptr, done),
        "clEnqueueReadBuffer");
}

}  // namespace zcopy::core
