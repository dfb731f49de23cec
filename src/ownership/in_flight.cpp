#include "ownership/in_flight.hpp"

#include <algorithm>

namespace zcopy::core {

uint64_t InFlight::add(const Queue& queue) {
  const auto known =
      std::ranges::find(entries_, &queue, [](const Entry& e) { return e.queue.get(); });
  ++numbers_;
  if (known == entries_.end()) {
    entries_.push_back({{queue.shared_from_this(), {}}, numbers_});
  } else {
    known->end = {};
    known->number = numbers_;
  }
  return numbers_;
}

void InFlight::add(std::span<const Work> work) {
  for (const Work& one : work) {
    const bool known = std::ranges::any_of(entries_, [&](const Entry& entry) {
      return entry.queue == one.queue && entry.end.get() == one.end.get();
    });
    if (one.queue && !one.end) {
      add(*one.queue);
    } else if (!known) {
      entries_.push_back({one, ++numbers_});
    }
  }
}

void InFlight::close(uint64_t number, const Event& end) {
  const auto entry = std::ranges::find(entries_, number, &Entry::number);
  if (entry == entries_.end()) return;
  entry->end = end;
  if (!end) entries_.erase(entry);
}

void InFlight::close_all() {
  for (Entry& entry : entries_) {
    if (!entry.end) entry.end = entry.queue->marker();
  }
}

void InFlight::order_before(const Queue& queue) const {
  for (const Entry& entry : entries_) {
    // Work that failed is reported to whoever waits for it, and must not stop later work.
    if (entry.end && entry.queue.get() != &queue && !has_failed(entry.end.get())) {
      queue.follow(entry.end.get());
    } else if (entry.queue) {
      queue.follow(*entry.queue);
    }
  }
}

uint64_t InFlight::continue_on(const Queue& queue) {
  order_before(queue);
  std::erase_if(entries_, [&](const Entry& entry) { return entry.queue.get() != &queue; });
  entries_.resize(std::min<size_t>(entries_.size(), 1));
  return add(queue);
}

void InFlight::drop_ended() {
  std::erase_if(entries_, [](const Entry& entry) {
    bool ended = false;
    if (entry.end)
      logging_failure("asking whether work has ended",
                      [&] { ended = has_completed(entry.end.get()); });
    return ended;
  });
}

const InFlight::Entries& InFlight::remaining() {
  drop_ended();
  return entries_;
}

void InFlight::wait(const Entries& entries, const Queue* own) {
  FirstFailure failure;
  for (const Entry& entry : entries) {
    const auto wait = [&] {
      cl_event end = entry.end.get();
      if (entry.queue) return entry.queue->wait(end);
      clWaitForEvents(1, &end);
    };
    const bool is_callers = own == nullptr || (entry.queue.get() == own && !entry.end);
    if (is_callers) {
      failure.attempt(wait);
    } else {
      logging_failure("waiting for other work on a buffer", wait);
    }
  }
  failure.rethrow();
}

void InFlight::forget(const Entries& ended) {
  // An entry that has been added or renewed since has a higher number than all of those.
  uint64_t last = 0;
  for (const Entry& entry : ended) last = std::max(last, entry.number);
  std::erase_if(entries_, [&](const Entry& entry) { return entry.number <= last; });
}

}  // namespace zcopy::core
