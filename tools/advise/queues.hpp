// What is under way on each of the program's queues, and whether the host had to wait for it.
#pragma once

#include "advise/objects.hpp"

namespace zcopy::advise {

struct Queue {
  Device* device;
  bool is_in_order;
  bool is_profiled;
  uint32_t track;
  uint64_t launches_at_last = 0;  // The process's, with this queue's last one.

  // Since it was last seen to be empty.
  bool owes_host = false;  // A command's end lets the host use some memory.
  cl_event last_event = nullptr;
  uint64_t commands = 0;
  struct Enqueued {
    uint64_t count = 0;
    uint64_t bytes = 0;
    uint64_t nanoseconds = 0;  // Of the calls.
  };
  std::map<Account*, Enqueued> transfers{};  // Those that did not block.

  // A wait that gave the host nothing. It proves needless if more work follows on this queue.
  struct Wait {
    Account* account;
    uint64_t nanoseconds;
    uint64_t ended_at;
    bool was_busy;
    uint64_t queries_before;  // The program's questions about events.
  };
  std::optional<Wait> doubted_wait{};
  // A wait may be what orders two queues that use the same object.
  bool shares_objects = false;
  std::set<Account*> needless_waits{};

  bool is_busy() const { return commands > 0; }
};

// Null for a handle that is no queue. It lasts as long as the process. Hold no Mutex.
Queue* queue_of(cl_command_queue handle);
// For a new queue, whose handle may be an old one's.
void forget_queue(cl_command_queue handle);

void note_command(Queue& queue, const Enqueue& enqueued);
void note_use(Queue& queue, Object& object, Use use);
// All of its commands have ended.
void note_empty(Queue& queue);
void note_wait(Queue& queue, Account& account, uint64_t start, uint64_t end);
// The program asks about an event, which may be why it waited.
void note_event_query();
// For a call that may have enqueued anything.
void distrust_queues();

bool works_alone(const Queue& queue);
// How often the host has waited for commands, or may have learnt of their end in another way.
inline uint64_t waits_so_far = 0;

}  // namespace zcopy::advise
