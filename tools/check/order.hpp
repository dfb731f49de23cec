// Which commands surely come before which, from the queues, the events and the program's waits. It
// never asks the driver what has ended, so its answers do not depend on luck.
#pragma once

#include <map>
#include <optional>
#include <thread>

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
  Clock past;  // The command, and those that it follows.
  Clock gates;
};

class Order {
 public:
  struct Event {
    Clock clock;
    size_t references = 1;
    std::optional<cl_command_type> disguise{};  // What the program takes its command for.
    bool closes_on_release = false;
  };

  void open_queue(cl_command_queue queue, bool in_order);
  Moment place(const Enqueue& enqueue, Role role);

  void open_gate(cl_event event, bool closes_on_release);
  void close_gate(cl_event event);
  const Clock& open_gates() const { return gates_; }

  // An event from elsewhere may follow anything.
  Clock clock_of(cl_event event);
  Clock clock_of(cl_command_queue queue);
  const Clock& everything() const { return issued_; }

  // The program has learnt that these commands have ended, or at least may have learnt it.
  void learn(const Clock& clock, bool surely);
  const Clock& known() const { return known_; }
  // Whether it is certain that no command is left.
  bool is_idle() const { return is_exact_ && known_.covers(issued_); }

  std::map<cl_event, Event> events;
  bool has_semaphores = false;  // They order commands unseen.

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
  bool is_exact_ = true;
  std::optional<std::thread::id> enqueuer_;
};

}  // namespace zcopy::checker
