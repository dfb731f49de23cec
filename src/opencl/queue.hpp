// A command queue, with the ordering and waiting that hand-overs need.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "opencl/counters.hpp"
#include "opencl/trace.hpp"

namespace zcopy::core {

using Events = std::span<const cl_event>;

bool has_failed(cl_event event);
bool has_completed(cl_event event);

// Throws if one of the events has already failed.
void throw_if_failed(Events events);

QueueHandle create_queue(cl_context context, cl_device_id device,
                         cl_command_queue_properties properties);

// The work that a context's queues still had when they were destroyed. It is recorded only while
// somebody holds this.
class LeftWork {
 public:
  static std::shared_ptr<LeftWork> watch(cl_context context);

  void add(Event marker);
  std::vector<Event> markers();

 private:
  std::mutex mutex_;
  std::vector<Event> markers_;
};

class Queue {
 public:
  // Makes a queue that is listed by all_in().
  static std::shared_ptr<Queue> make(QueueHandle handle, std::shared_ptr<Counters> counters);
  static std::vector<std::shared_ptr<Queue>> all_in(cl_context context);

  Queue(QueueHandle handle, std::shared_ptr<Counters> counters);

  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  cl_command_queue get() const { return handle_.get(); }
  cl_context context() const { return context_; }
  // Whether a command's event also stands for all earlier commands. On NVIDIA's in-order queues,
  // the event of a map that has nothing to move completes while earlier kernels still run.
  bool events_cover_earlier() const { return in_order_ && on_cpu_; }
  bool in_order() const { return in_order_; }
  Counters& counters() const { return *counters_; }
  [[nodiscard]] Track::Span trace(const char* name, size_t bytes) const {
    return {track_.get(), name, bytes};
  }

  // Makes later commands wait for all earlier ones, and for `events`, whose queues it flushes.
  // Free on an in-order queue with no events.
  void barrier(Events events = {}) const;

  // Makes later commands wait for all that is now in `other`, or for one event.
  void follow(const Queue& other) const;
  void follow(cl_event event) const;

  // A flushed event for all earlier commands, which fails if one of `events` does.
  Event marker(Events events = {}) const;

  // Blocks for `event`, or for all earlier commands if it is null. Throws if the event fails.
  void wait(cl_event event = nullptr) const;

  // Blocks for all earlier commands, and perhaps for later ones of other threads.
  void finish() const;

  // Says that zcopy made the queue, so that nobody else is known to use it.
  void mark_own() { has_more_threads_ = false; }
  // Notes the calling thread, and says whether it is the only one seen on a queue of zcopy's own.
  bool has_one_thread() const;

  // Blocks for those of `events` that this queue's order does not already cover.
  void wait_for_foreign(Events events) const;

  void flush() const;

 private:
  void flush_queues_of(Events events) const;

  QueueHandle handle_;
  std::shared_ptr<Counters> counters_;
  cl_context context_;
  bool in_order_;
  bool on_cpu_;
  bool listed_ = false;
  mutable std::atomic<std::thread::id> first_thread_{};
  mutable std::atomic<bool> has_more_threads_{true};
  std::unique_ptr<Track> track_;  // Null unless tracing.
};

// Where a back end enqueues a non-blocking command. If `done` is set and the back end's work ends
// with a command, it receives that command's event, which saves a marker.
struct Enqueue {
  const Queue& queue;
  Event* done = nullptr;
  // The caller is about to wait anyway, or may; the back end may then block to go faster.
  bool may_block = false;

  cl_event* event() const {
    return done != nullptr && queue.events_cover_earlier() ? done->out() : nullptr;
  }
};

// Non-blocking commands. `done` may be null.
void enqueue_write(const Queue& queue, cl_mem to, size_t offset, const void* from, size_t bytes,
                   cl_event* done = nullptr);
void enqueue_read(const Queue& queue, void* to, cl_mem from, size_t offset, size_t bytes,
                  cl_event* done = nullptr);

}  // namespace zcopy::core
