#include "advise/readers.hpp"

#include <algorithm>
#include <list>

#include "watch/pages.hpp"

namespace zcopy::advise {
namespace {

// In a smaller target, the neighbours on its pages would be mistaken for readers.
constexpr size_t kLeastWatchedBytes = 16 << 10;
constexpr size_t kMostWatches = 64;

struct Watched {
  Account* account;
  Span target;
};
auto& watched_targets = *new std::list<Watched>;
double seconds_watching = 0;

bool set_apart(Span target, bool apart) {
  return set_mark(target, apart ? Mark::kFirst : Mark::kNone);
}

struct Touches {
  Spans touched;
  Spans untouched;
};

// Of the memory that was set apart, is resident, and that no file or other process may share.
Touches read_touches() {
  Touches touches;
  for (const Area& area : marked_areas()) {
    if (area.is_resident && !area.is_shared)
      (area.is_touched ? touches.touched : touches.untouched).add(area.pages);
  }
  return touches;
}

// Ends the watches that were read, and those that meet `replaced`.
void end_watches(Span replaced) {
  if (watched_targets.empty()) return;
  const double start = seconds_running();
  const Touches touches = read_touches();
  watched_targets.remove_if([&](const Watched& one) {
    const Spans target(one.target.begin, one.target.bytes());
    const bool was_read = touches.touched.overlaps(target);
    const bool is_intact = touches.untouched.covers(target);
    if (is_intact && !one.target.overlaps(replaced)) return false;
    const bool unread = is_intact && Spans(replaced.begin, replaced.bytes()).covers(target);
    if (was_read || unread) one.account->tally.sampled_bytes += target.bytes();
    if (unread) one.account->tally.wasted_bytes += target.bytes();
    if (was_read || is_intact) set_apart(one.target, false);
    return true;
  });
  seconds_watching += seconds_running() - start;
}

}  // namespace

void watch_for_readers(Account& account, Span target) {
  const bool affordable = seconds_watching < 1 + seconds_running() / 4;
  if (target.bytes() < kLeastWatchedBytes || !affordable || !account.takes_sample() ||
      !touches_are_noted())
    return;
  end_watches({});
  if (watched_targets.size() == kMostWatches || !set_apart(target, true)) return;
  const double start = seconds_running();
  watched_targets.push_back({&account, target});
  clear_touches();
  seconds_watching += seconds_running() - start;
}

void judge_downloads(Span replaced) {
  if (std::ranges::any_of(watched_targets,
                          [&](const Watched& one) { return one.target.overlaps(replaced); }))
    end_watches(replaced);
}

void count_as_read(Span source) {
  watched_targets.remove_if([&](const Watched& one) {
    if (!one.target.overlaps(source)) return false;
    one.account->tally.sampled_bytes += one.target.bytes();
    set_apart(one.target, false);
    return true;
  });
}

void forget_downloads() { watched_targets.clear(); }

}  // namespace zcopy::advise
