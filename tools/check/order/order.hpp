// Which commands surely come before which, from the queues, the events and the program's waits. It
// never asks the driver what has ended, so its answers do not depend on luck.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "watch/spans.hpp"
#include "watch/watch.hpp"

namespace zcopy::checker {

using namespace watch;

// A set of commands, by their tickets. A queue's tickets are consecutive, which keeps sets small.
// A user event has a ticket too. While it is unset it is a gate, through which the host can order
// commands in ways that are not known yet.
using Clock = Spans;

enum class Role { kWork, kMarker, kBarrier };

struct Moment {
  size_t ticket = 0;
  Clock past;   // The command, and those that it follows.
  Clock gates;  // Those among `open_gates` that it waits for.
  Clock open_gates;
  std::shared_ptr<const Clock> known;  // What the program may have known to have ended.
  bool has_rivals = false;             // Some earlier command is in neither `past` nor `known`.
  mutable bool has_raced = false;      // One finding is enough for a command.
};

class Order {
 public:
  struct Event {
    Clock clock;
    std::optional<cl_command_type> disguise{};  // What the program takes its command for.
    bool closes_on_release = false;
  };

  void open_queue(cl_command_queue queue, bool in_order);
  void close_queue(cl_command_queue queue) { queues_.erase(queue); }
  bool has_queue(void* handle) const {
    return queues_.contains(static_cast<cl_command_queue>(handle));
  }
  // Whether the program has the queues to run two commands at once.
  bool allows_races() const;
  Moment place(const Enqueue& enqueue, Role role);

  void open_gate(cl_event event, bool closes_on_release);
  void close_gate(cl_event event);

  // An event from elsewhere may follow anything.
  Clock clock_of(cl_event event);
  Clock clock_of(cl_command_queue queue);
  // All that the program does not know to have ended.
  const Clock& everything() const { return issued_; }

  // The program has learnt that these commands have ended, or at least may have learnt it.
  void learn(const Clock& clock);
  const Clock& known() const { return known_; }
  // Counts the times that the program has learnt something.
  uint64_t turn() const { return turn_; }
  // A callback will tell the program of their end, at a moment that depends on luck. For races, it
  // is taken to know already.
  void presume_known(const Clock& clock);
  // Whether the commands will end if the host does nothing more.
  bool ends_by_itself(const Clock& clock) const {
    return !clock.overlaps(gates_) && !has_unseen_waits;
  }

  std::map<cl_event, Event> events;  // Those that the program holds.
  bool has_unseen_waits = false;     // Such as for semaphores.

 private:
  struct Queue {
    bool in_order = true;
    size_t next_ticket = 0;
    Clock all{};
    Clock barred{};  // What every new command follows.
  };

  size_t take_ticket(size_t& next_ticket);

  std::map<cl_command_queue, Queue> queues_;
  size_t lanes_ = 0;
  size_t next_gate_ = 0;
  Clock issued_;
  Clock known_;
  Clock gates_;
  std::shared_ptr<const Clock> presumed_ = std::make_shared<Clock>();
  uint64_t turn_ = 0;
};

}  // namespace zcopy::checker
