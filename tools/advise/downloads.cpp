#include "advise/downloads.hpp"

#include <algorithm>

#include "advise/host_copies.hpp"
#include "advise/ledger.hpp"
#include "watch/pages.hpp"

namespace zcopy::advise {
namespace {

constexpr size_t kMostFollowed = 64;

struct Watched {
  Account* account;
  Span target;
};
auto& watched_targets = *new std::list<Watched>;
double seconds_for_look = 0;  // Of the last look at the pages.
using Downloads = std::list<std::shared_ptr<Download>>;
auto* unfinished = new Downloads;

// A mark splits a mapping, which mremap then refuses, so the watch must end before any move.
bool set_apart(Span target, bool apart) {
  watch_start(target.begin, apart);
  return set_mark(target, apart ? Mark::kFirst : Mark::kNone);
}

struct Touches {
  Spans touched;
  Spans untouched;

  // Nothing if some of the pages tell neither.
  std::optional<bool> was_read(Span addresses) const {
    const Spans target(addresses.begin, addresses.bytes());
    if (touched.overlaps(target)) return true;
    if (untouched.covers(target)) return false;
    return std::nullopt;
  }
};

// Of the memory that was set apart, is resident, and that no file or other process may share.
Touches read_touches() {
  const uint64_t start = now();
  Touches touches;
  for (const Area& area : marked_areas()) {
    if (area.is_resident && !area.is_shared)
      (area.is_touched ? touches.touched : touches.untouched).add(area.pages);
  }
  seconds_for_look = seconds_since(start);
  judging_budget.spend(seconds_for_look);
  return touches;
}

// Ends the watches that were read, and those that meet `replaced`.
void end_watches(Span replaced) {
  if (watched_targets.empty()) return;
  const Touches touches = read_touches();
  watched_targets.remove_if([&](const Watched& one) {
    const std::optional<bool> was_read = touches.was_read(one.target);
    if (was_read == false && !one.target.overlaps(replaced)) return false;
    // The host may yet read what is not replaced.
    const bool is_replaced = replaced.begin <= one.target.begin && one.target.end <= replaced.end;
    if (was_read && (*was_read || is_replaced))
      one.account->tally.transfers.unread.add(one.target.bytes(), !*was_read);
    set_apart(one.target, false);
    return true;
  });
}

void begin_watch(Account& account, Span target) {
  if (watched_targets.size() == kMostFollowed) end_watches({});
  if (watched_targets.size() == kMostFollowed) return;
  const uint64_t start = now();
  const size_t page = page_size();
  const size_t begin = target.begin / page * page;
  const Spans pages(begin, (target.end - begin + page - 1) / page * page);
  if (set_apart(target, true) && clear_touches_of(pages)) {
    watched_targets.push_back({&account, target});
  } else {
    set_apart(target, false);
  }
  seconds_for_look = std::max(seconds_for_look, seconds_since(start));
  judging_budget.spend(seconds_since(start));
}

bool is_watched(Span addresses) {
  return std::ranges::any_of(watched_targets,
                             [&](const Watched& one) { return one.target.overlaps(addresses); });
}

void take_download(const Download& download) {
  HostCopy* copy = find_copy(download.target);
  if (download.is_hashed && copy != nullptr && copy->addresses == download.target)
    copy->hash = paid_hash({download.target.begin, download.target.bytes()});
  if (download.is_watched) begin_watch(*download.account, download.target);
}

}  // namespace

Download plan_download(Account& account, Span target) {
  judge_downloads(target);
  Download download{&account, target};
  if (target.bytes() < kLeastJudgedBytes || unfinished->size() == kMostFollowed) return download;
  // Each watch ends with a look, which cannot be put off.
  const double owed =
      seconds_for_look * static_cast<double>(watched_targets.size() + unfinished->size());
  download.is_watched = totals.sees_frees && owed < judging_budget.seconds_left() &&
                        account.watches.takes_sample() && touches_are_noted();
  // Only a site whose downloads have gone back to the device is worth the hash.
  download.is_hashed = account.tally.transfers.returned_bytes > 0 && account.hashes.takes_sample();
  return download;
}

void follow_download(Download download) {
  if (!download.is_hashed && !download.is_watched) return;
  if (download.event) {
    unfinished->push_back(std::make_shared<Download>(std::move(download)));
  } else {
    take_download(download);
  }
}

void take_ended_downloads() {
  Downloads all;
  {
    const Lock lock(advice_mutex);
    all = *unfinished;
  }
  for (const auto& download : all) {
    const cl_int status = status_of(download->event.get());
    if (status > CL_COMPLETE) continue;
    const Lock lock(advice_mutex);
    if (unfinished->remove(download) > 0 && status == CL_COMPLETE) take_download(*download);
  }
}

void stop_following_downloads(Span addresses) {
  for (const auto& download : *unfinished) {
    if (download->target.overlaps(addresses)) download->is_hashed = download->is_watched = false;
  }
}

void count_as_read(Span source) {
  for (const Watched& one : watched_targets) {
    if (one.target.overlaps(source))
      one.account->tally.transfers.unread.add(one.target.bytes(), false);
  }
  drop_watches(source);
}

std::optional<bool> look_for_reads(Span addresses) {
  if (!is_watched(addresses)) return std::nullopt;
  return read_touches().was_read(addresses);
}

void judge_downloads(Span replaced) {
  if (is_watched(replaced)) end_watches(replaced);
}

void drop_watches(Span addresses) {
  watched_targets.remove_if([&](const Watched& one) {
    if (!one.target.overlaps(addresses)) return false;
    set_apart(one.target, false);
    return true;
  });
}

// The child may not call the driver, so the events are not released.
void forget_downloads() { unfinished = new Downloads; }

}  // namespace zcopy::advise
