#include "check/order/order.hpp"

#include <algorithm>
#include <limits>
#include <span>

namespace zcopy::checker {

size_t Order::take_ticket(size_t& next_ticket) {
  constexpr size_t kLane = size_t{1} << (std::numeric_limits<size_t>::digits * 5 / 8);
  if (next_ticket % kLane == 0) next_ticket = lanes_++ * kLane;
  return next_ticket++;
}

void Order::open_queue(cl_command_queue queue, bool in_order) { queues_[queue] = {in_order}; }

bool Order::allows_races() const {
  return queues_.size() > 1 ||
         std::ranges::any_of(queues_, [](const auto& queue) { return !queue.second.in_order; });
}

Moment Order::place(const Enqueue& enqueue, Role role) {
  Queue& queue = queues_[enqueue.queue];
  Moment moment;
  moment.ticket = take_ticket(queue.next_ticket);
  const bool follows_all = queue.in_order || (role != Role::kWork && enqueue.waits == 0);
  moment.past = follows_all ? queue.all : queue.barred;
  for (cl_event event :
       std::span(enqueue.wait_list, enqueue.wait_list != nullptr ? enqueue.waits : 0))
    moment.past += clock_of(event);
  moment.past = moment.past - known();
  moment.past.add({moment.ticket, moment.ticket + 1});
  issued_.add({moment.ticket, moment.ticket + 1});
  if (follows_all) queue.all = {};
  queue.all += moment.past;
  if (role == Role::kBarrier) queue.barred = moment.past;
  moment.gates = moment.past & gates_;
  moment.open_gates = gates_;
  moment.known = presumed_;
  moment.has_rivals = !moment.past.covers(issued_);
  return moment;
}

void Order::open_gate(cl_event event, bool closes_on_release) {
  const Clock gate(take_ticket(next_gate_), 1);
  gates_ += gate;
  events[event] = {.clock = gate, .closes_on_release = closes_on_release};
}

void Order::close_gate(cl_event event) {
  if (const auto found = events.find(event); found != events.end())
    gates_ = gates_ - found->second.clock;
}

Clock Order::clock_of(cl_event event) {
  if (const auto found = events.find(event); found != events.end()) return found->second.clock;
  return issued_;
}

Clock Order::clock_of(cl_command_queue queue) {
  Clock& all = queues_[queue].all;
  return all = all - known();
}

void Order::presume_known(const Clock& clock) {
  const Clock commands = clock - gates_;
  if (presumed_->covers(commands)) return;
  // Earlier moments keep the one that they were given.
  auto more = std::make_shared<Clock>(*presumed_);
  *more += commands;
  presumed_ = std::move(more);
}

void Order::learn(const Clock& clock) {
  ++turn_;
  presume_known(clock);
  known_ += clock - gates_;
  issued_ = issued_ - known_;
}

}  // namespace zcopy::checker
