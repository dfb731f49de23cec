// Catches the host reading stale pages, by making them inaccessible. All of it is thread-safe.
#pragma once

#include "check/journal.hpp"
#include "check/spans.hpp"

namespace zcopy::check {

// What the device last did to a stale page.
struct Staleness {
  std::shared_ptr<const Subject> subject;
  Use writer;
};

// Whether traps may be set on memory at this address, which this thread has just wrapped.
bool can_trap(const void* address);

// Protects the whole pages within the addresses, until the first access.
void set_traps(const Spans& addresses, const Staleness& staleness);

// Unprotects every page that the addresses touch.
void clear_traps(const Spans& addresses);

// For a driver that is about to read host memory: reports stale pages, and unprotects them.
void spring_traps(const Spans& addresses);

Spans trapped_within(Span addresses);

}  // namespace zcopy::check
