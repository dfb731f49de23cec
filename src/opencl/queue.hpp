// A command queue, with the ordering and waiting that zcopy needs.
#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <thread>

#include "base/counters.hpp"
#include "base/mutex.hpp"
#include "opencl/event.hpp"
#include "opencl/trace.hpp"

namespace zcopy::core {

QueueHandle create_queue(cl_context context, cl_device_id device,
                         cl_command_queue_properties properties = 0);

class Queue;

// Work on a queue: all that comes before `end`, or with no event all that the queue has.
struct Work {
  std::shared_ptr<const Queue> queue;  // Null if the queue is gone.
  Event end;
};

// The queues that zcopy knows in one context. Any of them may be reading a read-only buffer.
class ContextQueues {
 public:
  static std::shared_ptr<ContextQueues> of(cl_context context);
  std::vector<Work> all_work();

  // Read-only buffers and pending fences, which will ask for all_work(). A released queue's
  // commands go on, so while there are any of these it leaves a marker behind.
  std::atomic<size_t> watchers{0};

 private:
  friend class Queue;
  Mutex<Rank::kTable> mutex_;
  std::list<const Queue*> queues_;
  std::list<Event> left_behind_;
};

class Queue : public std::enable_shared_from_this<Queue> {
 public:
  struct Traits {
    // zcopy made the queue, so nobody else is known to use it.
    bool is_own = false;
    // A command's event also stands for all earlier commands, if the queue is in order.
    bool events_are_in_order = false;
    bool maps_count_late = false;     // The quirk late-map-records.
    bool distrusts_finish = false;    // The quirks early-finish and silent-finish.
    bool shuns_callbacks = false;     // The quirk callback-deadlock.
    bool needs_proxy_events = false;  // The quirk fatal-user-events.
    bool pins_by_address = false;     // The quirk of that name.
    std::shared_ptr<Counters> counters = std::make_shared<Counters>();
    // Null for a private queue, which runs no kernel of the user's and is not traced.
    std::shared_ptr<ContextQueues> context_queues = nullptr;
  };

  static std::shared_ptr<Queue> make(QueueHandle handle, Traits traits);
  static std::shared_ptr<Queue> make_private(cl_context context, cl_device_id device) {
    return make(create_queue(context, device), Traits());
  }
  Queue(QueueHandle handle, Traits traits);
  Queue(const Queue&) = delete;
  ~Queue();

  cl_command_queue get() const { return handle_.get(); }
  cl_context context() const { return context_; }
  bool in_order() const { return in_order_; }
  bool maps_count_late() const { return traits_.maps_count_late; }
  bool shuns_callbacks() const { return traits_.shuns_callbacks; }
  bool pins_by_address() const { return traits_.pins_by_address; }
  bool events_cover_earlier() const { return in_order_ && traits_.events_are_in_order; }
  Counters& counters() const { return *traits_.counters; }
  [[nodiscard]] Track::Span trace(const char* name, size_t bytes) const {
    return {track_.get(), name, bytes};
  }

  // Makes later commands wait for all earlier ones, and for `events`, whose queues it flushes.
  // Free on an in-order queue with no events.
  void barrier(Events events = {}) const;
  // Makes later commands wait for all that is now in `other`, or for one event.
  void follow(const Queue& other) const;
  void follow(cl_event event) const;
  // The same for a queue, but a failure there does not reach this one.
  void follow_even_if_failed(const Queue& other) const;
  // A flushed event for all earlier commands, which fails if one of `events` does.
  Event marker(Events events = {}) const;
  void flush() const { check(clFlush(get()), "clFlush"); }

  // Blocks for `event`, or for all earlier commands if it is null. Throws if the event fails.
  void wait(cl_event event = nullptr) const;
  // Blocks for all earlier commands, and perhaps for later ones of other threads.
  void finish() const;
  // Reads a buffer's first bytes and blocks, also for all earlier commands. Intel's CPU runtime
  // ends a blocking read 4 microseconds sooner than it ends clFinish.
  void finish_with_read(void* to, cl_mem from, size_t bytes) const;
  bool can_finish_with_read() const { return events_cover_earlier() && !traits_.distrusts_finish; }
  // Blocks for those of `events` that this queue's order does not already cover.
  void wait_for_foreign(Events events) const;

  // False unless the queue is zcopy's own and only one thread has been seen to use it.
  bool has_one_thread() const { return !has_more_threads_; }
  void note_thread() const;

 private:
  void enqueue_barrier(Events events) const;
  Event enqueue_marker(Events events) const;

  QueueHandle handle_;
  Traits traits_;
  cl_context context_;
  bool in_order_;
  std::list<const Queue*>::iterator listed_{};
  mutable std::atomic<std::thread::id> first_thread_{};
  mutable std::atomic<bool> has_more_threads_;
  friend class Temporary;
  mutable Mutex<Rank::kTable> spare_mutex_;
  mutable std::multimap<size_t, Mem> spare_;
  std::unique_ptr<Track> track_;  // Null unless tracing.
};

// Where to enqueue a non-blocking command. If `done` is set and the work ends with a command, it
// may receive that command's event, which saves a marker.
struct Enqueue {
  const Queue& queue;
  Event* done = nullptr;
  // The caller is about to wait anyway, or may, so the work may block to go faster.
  bool may_block = false;
  // If given, it is set when the work has ended by finishing the queue, which saves a second wait.
  bool* has_finished = nullptr;
  // The work is a release's, which itself tells the user when the memory is theirs again.
  bool is_for_release = false;

  cl_event* event() const {
    return done != nullptr && queue.events_cover_earlier() ? done->out() : nullptr;
  }
};

}  // namespace zcopy::core
