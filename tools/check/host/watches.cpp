#include "check/host/watches.hpp"

#include <pthread.h>

#include <algorithm>

#include "check/state.hpp"
#include "watch/pages.hpp"

namespace zcopy::checker {
namespace {

// Each splits the process's map of memory, which Linux limits.
constexpr size_t kMostWatches = 4096;

struct Watch {
  Span pages;
  Watched watched;
  Stack after;
  Mark mark;
  bool is_sure;
  size_t hash = 0;  // Unless writes are banned too.
  bool is_started = false;
  bool was_touched = false;

  Spans addresses() const { return {pages.begin, pages.bytes()}; }
};

struct Watches {
  std::list<Watch> all;
  Stack place;
  bool have_stopped = false;
};
auto& watches = *new Watches;

const bool kUsesTraps = kFaultsAreKnown && std::getenv(kTrapsVariable) != nullptr;

// Calls and returns touch a stack, and a trap there would stop its own handler from running.
bool is_on_stack(size_t address) {
  thread_local const Span stack = [] {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return Span{0, SIZE_MAX};
    void* lowest = nullptr;
    size_t bytes = 0;
    pthread_attr_getstack(&attributes, &lowest, &bytes);
    pthread_attr_destroy(&attributes);
    return Span{address_of(lowest), address_of(lowest) + bytes};
  }();
  return stack.begin <= address && address < stack.end;
}

// A processor also notes a page that it only looks ahead into, from bytes shortly before it. So a
// touch proves nothing on a page that another array may end in front of.
Span sure_pages(Span addresses) {
  constexpr size_t kLookAhead = 2048;
  return pages_within({addresses.begin + (kUsesTraps ? 0 : kLookAhead), addresses.end});
}

bool system_notes_touches() {
  if (!touches_are_noted())
    note_gap("host-pages", "this system does not note which pages a program touches; use --traps");
  return touches_are_noted();
}

// Linux joins neighbours that have the same mark.
std::optional<Mark> mark_for(Span pages) {
  for (const Mark mark : {Mark::kFirst, Mark::kSecond}) {
    if (std::ranges::none_of(watches.all, [&](const Watch& other) {
          return other.mark == mark &&
                 (other.pages.end == pages.begin || other.pages.begin == pages.end);
        }))
      return mark;
  }
  return std::nullopt;
}

bool shows_touch(const std::vector<Area>& areas, Span pages) {
  auto area = std::ranges::lower_bound(areas, pages.begin, {},
                                       [](const Area& one) { return one.pages.begin; });
  for (; area != areas.end() && area->pages.end <= pages.end; ++area) {
    if (area->is_touched) return true;
  }
  return false;
}

template <class Predicate>
void look_for_touches(Predicate concerns) {
  size_t last = 0;
  for (const Watch& watch : watches.all) {
    if (watch.is_started && concerns(watch)) last = std::max(last, watch.pages.end);
  }
  if (last == 0) return;
  const std::vector<Area> areas = kUsesTraps ? std::vector<Area>() : marked_areas(last);
  for (Watch& watch : watches.all) {
    if (!watch.is_started) continue;
    watch.was_touched |= kUsesTraps ? !trapped_within(watch.pages).covers(watch.addresses())
                                    : shows_touch(areas, watch.pages);
  }
}

// Linux does not note whether a touch was a read or a write, so the bytes have to tell.
bool was_misused(const Watch& watch) {
  return watch.was_touched && !kUsesTraps &&
         (watch.watched.hazard.bans_writes ||
          (is_mapped(watch.pages) && hash_of(watch.addresses()) == watch.hash));
}

// `judge` is called for each of them, and then they end.
template <class Predicate, class Judge>
void end_watches_if(Predicate ends, Judge judge) {
  if (watches.all.empty()) return;
  look_for_touches(ends);
  watches.all.remove_if([&](const Watch& watch) {
    if (!ends(watch)) return false;
    kUsesTraps ? clear_traps(watch.addresses())
               : static_cast<void>(set_mark(watch.pages, Mark::kNone));
    judge(watch);
    if (watch.was_touched && watch.watched.when_touched)
      watch.watched.when_touched(watch.addresses());
    if (!watch.watched.is_drivers) count_open_checks(-1);
    return true;
  });
}

void report_misuse(const Watch& watch) {
  if (!was_misused(watch)) return;
  if (watch.is_sure) return report_access(watch.watched.hazard, watch.after);
  watch.watched.when_suspected(watch.after);
}

void add_pages(Span pages, const Watched& watched, bool is_sure) {
  if (pages.bytes() > 0 && !mark_for(pages)) pages.end -= page_size();
  if (pages.bytes() == 0 || !is_mapped(pages)) return;
  if (watches.all.size() == kMostWatches)
    return note_gap("host-pages", "there were too many arrays to watch");
  watches.all.push_back({pages, watched, watches.place, *mark_for(pages), is_sure});
  // Nearly every program ends with one on the driver's memory, which it has no reason to release.
  if (!watched.is_drivers) count_open_checks(1);
}

auto meets(const Spans& addresses) {
  return [&](const Watch& watch) { return watch.addresses().overlaps(addresses); };
}

}  // namespace

void prepare_watches() {
  if (kUsesTraps) start_traps();
  // A leak checker reads all memory as the program ends.
  std::atexit([] {
    if (Mutex::any_is_held()) return;
    const Lock lock(state().mutex);
    stop_all_watches();
  });
}

bool can_watch(const Spans& addresses, const Subject& subject, Kind kind) {
  return !watches.have_stopped && !subject.ignores(kind) &&
         std::ranges::any_of(addresses, [](Span span) { return pages_within(span).bytes() > 0; }) &&
         !is_on_stack(addresses.hull().begin) && (kUsesTraps || system_notes_touches());
}

void note_unwatched(const Spans& addresses, const Subject& subject, Kind kind) {
  if (!can_watch(addresses, subject, kind)) return;
  note_gap(
      kKinds.at(static_cast<size_t>(kind)).id,
      "some pages were not watched, as the program was in a callback, or a command waited for a "
      "user event or a semaphore, or could reach any memory");
}

void add_watch(const Spans& addresses, const Watched& watched) {
  if (!can_watch(addresses, *watched.hazard.subject, watched.hazard.kind)) return;
  Spans unwatched = addresses;
  for (const Watch& other : watches.all) unwatched = unwatched - other.addresses();
  for (const Span span : unwatched) {
    const Span all = pages_within(span), sure = sure_pages(span);
    if (watched.when_suspected)
      add_pages({all.begin, std::min(sure.begin, all.end)}, watched, /*is_sure=*/false);
    add_pages(sure, watched, /*is_sure=*/true);
  }
}

void start_watches() {
  Spans fresh;
  for (const Watch& watch : watches.all) {
    if (!watch.is_started) fresh += watch.addresses();
  }
  if (fresh.empty()) return;
  for (Watch& watch : watches.all) {
    if (watch.is_started) continue;
    if (kUsesTraps) {
      set_traps(watch.addresses(), watch.watched.hazard);
      continue;
    }
    if (!watch.watched.hazard.bans_writes) watch.hash = hash_of(watch.addresses());
    set_mark(watch.pages, watch.mark);
  }
  if (!kUsesTraps && !clear_touches_of(fresh)) {
    look_for_touches([](const Watch&) { return true; });
    clear_touches(/*in_files=*/backing_of(fresh).anonymous != fresh);
  }
  for (Watch& watch : watches.all) watch.is_started = true;
}

void note_place_of_watches(const Stack& place) { watches.place = place; }

void end_watches(const Spans& addresses) { end_watches_if(meets(addresses), report_misuse); }

void end_watches_for_upload(const Spans& addresses, const Stack& where, bool published) {
  end_watches_if(meets(addresses), [&](const Watch& watch) {
    const Hazard& hazard = watch.watched.hazard;
    // A queue or an event may put the upload after the read.
    if (!watch.was_touched && hazard.kind != Kind::kEarlyRead) return report_access(hazard, where);
    if (!published || hazard.bans_writes) report_misuse(watch);
  });
}

void end_watches_of_drivers_memory() {
  end_watches_if([](const Watch& watch) { return watch.watched.is_drivers; }, report_misuse);
}

void stop_all_watches() {
  watches.have_stopped = true;
  end_watches(all_addresses());
}

void abandon_watches() {
  if (kUsesTraps) clear_traps({0, SIZE_MAX - page_size()});
  watches.all.clear();
}

}  // namespace zcopy::checker
