#include "opencl/queue.hpp"

#include <array>
#include <bit>

#include "opencl/memory.hpp"

namespace zcopy::core {
namespace {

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

// It waits for the same reason. The command is over even if that wait fails.
bool has_ended(cl_event event) {
  const cl_int status = status_of(event);
  if (status == CL_COMPLETE) clWaitForEvents(1, &event);
  return status <= CL_COMPLETE;
}

void throw_if_failed(Events events) {
  for (cl_event event : events) {
    if (const cl_int status = status_of(event); status < 0) fail_command(status);
  }
}

void flush_queue_of(cl_event event, cl_command_queue except) {
  // The queue of a command that has been submitted may be gone.
  cl_command_queue queue = status_of(event) == CL_QUEUED ? queue_of(event) : nullptr;
  if (queue != nullptr && queue != except) check(clFlush(queue), "clFlush");
}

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
  if (!found) contexts[context] = found = std::make_shared<ContextQueues>();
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
  if (ContextQueues* siblings = queue->traits_.siblings.get()) {
    if (tracing()) queue->track_ = std::make_unique<Track>(queue->get());
    const std::scoped_lock lock(siblings->mutex_);
    queue->listed_ = siblings->queues_.insert(siblings->queues_.end(), queue.get());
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
  ContextQueues& siblings = *traits_.siblings;
  const std::scoped_lock lock(siblings.mutex_);
  siblings.queues_.erase(listed_);
  ignoring_failure([&] {
    std::list<Event>& left = siblings.left_behind_;
    if (siblings.read_only_buffers > 0) left.push_back(marker());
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
  const auto enqueue = [&](Events after) {
    check(clEnqueueBarrierWithWaitList(get(), count(after), list(after), nullptr),
          "clEnqueueBarrierWithWaitList");
  };
  if (!events.empty()) enqueue(events);
  if (!in_order_) enqueue({});
}

void Queue::follow(const Queue& other) const {
  other.get() == get() ? barrier() : follow(other.marker().get());
}

void Queue::follow(cl_event event) const {
  barrier(queue_of(event) == get() ? Events() : Events(&event, 1));
}

Event Queue::marker(Events events) const {
  throw_if_failed(events);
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
  counters().waits += 1;
  try {
    // Unlike clFinish, a marker does not wait for what other threads enqueue meanwhile.
    const Event all_earlier = event != nullptr ? Event() : marker();
    if (all_earlier) event = all_earlier.get();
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
  if (traits_.finishes_early) return wait();
  const Track::Span span(track_.get(), "wait", 0, true);
  counters().waits += 1;
  const cl_int code = clFinish(get());
  if (code == CL_SUCCESS) return;
  ignoring_failure([&] { wait(); });
  // These are how drivers report a kernel that crashed.
  if (code == CL_INVALID_COMMAND_QUEUE || code == CL_OUT_OF_RESOURCES) fail_command(code);
  fail_call(code, "clFinish");
}

void Queue::finish_with_read(void* to, cl_mem from, size_t bytes) const {
  assert(events_cover_earlier());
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

constexpr size_t kLargestSpare = size_t{16} << 20;

Temporary::Temporary(const Queue& queue, size_t bytes) : queue_(queue), bytes_(bytes) {
  std::unique_lock lock(queue.spare_mutex_);
  if (const auto found = queue.spare_.lower_bound(bytes); found != queue.spare_.end()) {
    bytes_ = found->first;
    mem_ = std::move(queue.spare_.extract(found).mapped());
  }
  lock.unlock();
  if (mem_) {
    queue.barrier();
    return;
  }
  if (bytes <= kLargestSpare) bytes_ = std::bit_ceil(bytes);
  mem_ = create_buffer(queue.context(), CL_MEM_READ_WRITE, bytes_);
}

Temporary::~Temporary() {
  const std::scoped_lock lock(queue_.spare_mutex_);
  if (bytes_ <= kLargestSpare)
    ignoring_failure([&] { queue_.spare_.emplace(bytes_, std::move(mem_)); });
}

void enqueue_copy(const Queue& queue, const Place& to, const Place& from, size_t row_bytes,
                  size_t rows, cl_event* done) {
  cl_command_queue q = queue.get();
  if (rows == 1 || (to.pitch == row_bytes && from.pitch == row_bytes)) {
    const size_t bytes = row_bytes * rows;
    return check(from.mem == nullptr ? clEnqueueWriteBuffer(q, to.mem, CL_FALSE, to.offset, bytes,
                                                            from.host, 0, nullptr, done)
                 : to.mem == nullptr ? clEnqueueReadBuffer(q, from.mem, CL_FALSE, from.offset,
                                                           bytes, to.host, 0, nullptr, done)
                                     : clEnqueueCopyBuffer(q, from.mem, to.mem, from.offset,
                                                           to.offset, bytes, 0, nullptr, done),
                 "a copy command");
  }
  using Triple = std::array<size_t, 3>;
  const Triple target{to.offset % to.pitch, to.offset / to.pitch, 0};
  const Triple source{from.offset % from.pitch, from.offset / from.pitch, 0};
  const Triple region{row_bytes, rows, 1};
  const cl_int code =
      from.mem == nullptr ? clEnqueueWriteBufferRect(q, to.mem, CL_FALSE, target.data(),
                                                     source.data(), region.data(), to.pitch, 0,
                                                     from.pitch, 0, from.host, 0, nullptr, done)
      : to.mem == nullptr
          ? clEnqueueReadBufferRect(q, from.mem, CL_FALSE, source.data(), target.data(),
                                    region.data(), from.pitch, 0, to.pitch, 0, to.host, 0, nullptr,
                                    done)
          : clEnqueueCopyBufferRect(q, from.mem, to.mem, source.data(), target.data(),
                                    region.data(), from.pitch, 0, to.pitch, 0, 0, nullptr, done);
  if (code != CL_INVALID_VALUE) return check(code, "a copy command for rows");
  // NVIDIA refuses rows whose last lacks its padding, or whose host memory is pinned only in part.
  for (size_t row = 0; row < rows; ++row) {
    enqueue_copy(queue, to.row(row), from.row(row), row_bytes, 1, row + 1 == rows ? done : nullptr);
  }
}

}  // namespace zcopy::core
