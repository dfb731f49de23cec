// The work that may still be using one allocation. Every map, copy, run and release asks this what
// to come after or to wait for. It is not thread-safe.
#pragma once

#include "opencl/queue.hpp"

namespace zcopy::core {

class InFlight {
 public:
  struct Entry : Work {
    uint64_t number;
  };
  using Entries = std::vector<Entry>;

  // Adds all that the queue has now, or gets before the next question. Returns the entry's number.
  uint64_t add(const Queue& queue);
  void add(std::span<const Work> work);
  // Narrows an entry to the work before `end`, or with no event removes it as ended.
  void close(uint64_t number, const Event& end);
  // Narrows every entry to the work that its queue has now.
  void close_all();

  // Makes the queue's later commands come after all the work.
  void order_before(const Queue& queue) const;
  // The same for a queue that is about to use the allocation, and whose entry then stands for
  // all the others. Returns that entry's number.
  uint64_t continue_on(const Queue& queue);

  const Entries& entries() const { return entries_; }
  // What is not known to have ended.
  const Entries& remaining();
  void drop_ended();

  // Waits for a copy of remaining(), which needs no lock. It reports the failure of any work if
  // `own` is null, and otherwise only that of the open work on `own`. forget() should follow.
  static void wait(const Entries& entries, const Queue* own);
  void forget(const Entries& ended);

  // The end of the last work that writes the host's bytes and that nobody had to wait for.
  Event last_host_write;

 private:
  Entries entries_;
  uint64_t numbers_ = 0;
};

}  // namespace zcopy::core
