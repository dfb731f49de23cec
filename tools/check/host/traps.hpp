// Catches the host touching pages that it must not, by making them inaccessible. That names the
// line, and upsets programs with handlers of their own, so it is an option. All of it is
// thread-safe.
#pragma once

#include "check/report/journal.hpp"
#include "watch/spans.hpp"

namespace zcopy::checker {

// Why the host must not touch a page.
struct Hazard {
  Kind kind;
  std::shared_ptr<const Subject> subject;
  Use cause;
  const char* what;
  bool bans_writes = false;  // If not, a write is judged later, by whether it is published.
};

void report_access(const Hazard& hazard, const Stack& where);

// Whether the handler can tell a read from a write on this processor.
#ifdef __x86_64__
inline constexpr bool kFaultsAreKnown = true;
#else
inline constexpr bool kFaultsAreKnown = false;
#endif

void start_traps();

// Protects the whole pages within the addresses, until the first access.
void set_traps(const Spans& addresses, const Hazard& hazard);

// Unprotects every page that the addresses touch.
void clear_traps(const Spans& addresses);

Spans trapped_within(Span addresses);

}  // namespace zcopy::checker
