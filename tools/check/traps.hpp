// Catches the host touching pages that it must not, by making them inaccessible. All of it is
// thread-safe.
#pragma once

#include "check/journal.hpp"
#include "watch/spans.hpp"

namespace zcopy::checker {

// Why the host must not touch a page.
struct Hazard {
  Kind kind = Kind::kStaleRead;
  std::shared_ptr<const Subject> subject{};
  Use cause{};
  const char* what = "the host read results that it had not mapped or fetched";
  bool bans_writes = false;  // If not, a write is judged later, by whether it is published.
};

void start_traps();

// Whether traps may be set on memory at this address, which this thread has just wrapped.
bool can_trap(const void* address);

// Protects the whole pages within the addresses, until the first access.
void set_traps(const Spans& addresses, const Hazard& hazard);

// Unprotects every page that the addresses touch.
void clear_traps(const Spans& addresses);

// For a driver that is about to read host memory: reports trapped pages, and unprotects them.
void spring_traps(const Spans& addresses, const Stack& where);

Spans trapped_within(Span addresses);

}  // namespace zcopy::checker
