#include "check/host/wraps.hpp"

#include <algorithm>

#include "check/host/loans.hpp"
#include "check/host/watches.hpp"
#include "common/text.hpp"
#include "watch/pages.hpp"

namespace zcopy::checker {
namespace {

// The families whose objects the program holds, by first address.
auto& wraps = *new std::multimap<size_t, std::shared_ptr<Family>>;
size_t longest_wrap = 0;

template <class Visit>
void for_wraps_in(const Spans& addresses, Visit visit) {
  const Span hull = addresses.hull();
  for (auto entry = wraps.lower_bound(hull.begin - std::min(hull.begin, longest_wrap));
       entry != wraps.end() && entry->first < hull.end; ++entry) {
    if (entry->second->wrap->extent.overlaps(addresses)) visit(entry->second);
  }
}

Hazard stale_read_of(const Wrap& wrap) {
  return {Kind::kStaleRead, wrap.stale_subject, wrap.staled_by,
          "the host read results that it had not mapped or fetched"};
}

void stop_watching(Wrap& wrap) {
  if (!std::exchange(wrap.is_watched, false)) return;
  end_watches(wrap.extent);
  wrap.fingerprints.forget(wrap.extent);
}

void note_overlaps(const Object& object) {
  Wrap& wrap = *object.family->wrap;
  for_wraps_in(wrap.extent, [&](const std::shared_ptr<Family>& family) {
    Wrap& other = *family->wrap;
    // Only commands on such objects are undefined, so the finding waits for one.
    other.overlaps.emplace_back(object.family, object.subject);
    // Each would take the other's commands for the host's doing.
    stop_watching(other);
    wrap.is_watched &= other.is_retired && family->open_steps.empty();
    if (other.is_retired) return;
    report(Kind::kSharedHostBytes, *object.subject, {},
           tools::text((other.extent & wrap.extent).bytes(),
                       " of its host bytes already belong to another live object"));
    wrap.overlaps.emplace_back(family, object.subject);
  });
}

// Whatever the command is, a driver may touch any of the object's host memory for it.
void device_uses(Step& step, const Object& object) {
  const auto& wrap = object.family->wrap;
  if (!wrap) return;
  end_watches(wrap->extent);
  lend(object.addresses(object.whole).hull(), step, object);
}

}  // namespace

void open_wrap(const Object& object, char* host, bool is_readable) {
  const Spans extent = object.whole.shifted(address_of(host));
  const bool is_watched = is_readable && !object.family->is_imported;
  // Kernels never get what the host writes there.
  const bool is_compared = is_watched && (object.flags() & CL_MEM_WRITE_ONLY) == 0 &&
                           !is_skipped(Kind::kWriteOutsideMap);
  object.family->wrap = Wrap{.host = host,
                             .extent = extent,
                             .own = is_compared ? backing_of(extent).own : Spans(),
                             .fingerprints = Fingerprints(extent.bytes()),
                             .is_watched = is_watched};
  note_overlaps(object);
  wraps.emplace(address_of(host), object.family);
  longest_wrap = std::max(longest_wrap, extent.hull().bytes());
  watch_start(address_of(host), true);
  take_fingerprints(*object.family, object.whole);
}

void close_wrap(Family& family) {
  if (!family.wrap) return;
  Wrap& wrap = *family.wrap;
  const auto [first, last] = wraps.equal_range(address_of(wrap.host));
  const auto entry =
      std::find_if(first, last, [&](const auto& one) { return one.second.get() == &family; });
  if (entry == last) return;
  stop_watching(wrap);
  if (wrap.suspected_read && !wrap.results_taken) {
    report_access(stale_read_of(wrap), *wrap.suspected_read);
  } else if (!wrap.stale.empty() && !wrap.results_taken) {
    report(Kind::kNeverFetched, *wrap.stale_subject, wrap.staled_by,
           "the device's last results were never fetched, so the host's memory need not hold them");
  }
  watch_start(address_of(wrap.host), false);
  wraps.erase(entry);
}

void stop_watching_wraps(const Spans& freed) {
  for_wraps_in(freed, [](const auto& family) { stop_watching(*family->wrap); });
}

bool is_under_writers(const Spans& addresses) {
  bool found = false;
  for_wraps_in(addresses, [&](const auto& family) { found |= family->wrap->writers > 0; });
  return found;
}

void check_overlaps(const Object& object) {
  if (!object.family->wrap) return;
  for (const auto& [weak, newer] : object.family->wrap->overlaps) {
    if (const auto other = weak.lock(); other && other->live_objects > 0) {
      return report(Kind::kOverlappingBuffers, *newer, {.where = newer->created},
                    "a command used one of two live objects over the same host bytes");
    }
  }
}

void check_host_writes(const Object& object, const Spans& spans, const Use& use) {
  auto& wrap = object.family->wrap;
  if (!wrap || (object.flags() & CL_MEM_WRITE_ONLY) != 0 ||
      object.subject->ignores(Kind::kWriteOutsideMap))
    return;
  const auto piece =
      wrap->fingerprints.first_change(wrap->addresses(spans) - incoming(), state().order.turn());
  if (!piece) return;
  const size_t first = piece->begin - address_of(wrap->host) - object.origin();
  report(Kind::kWriteOutsideMap, *object.subject, use,
         tools::text("the host wrote outside a map, between bytes ", first, " and ",
                     first + piece->bytes(), ", and a device with a copy never gets that"));
  wrap->fingerprints.forget(wrap->addresses(spans));
}

void device_reads(Step& step, const Object& object, const Spans& spans, const Use& use) {
  device_uses(step, object);
  check_host_writes(object, spans, use);
  if (object.family->wrap && !spans.empty()) object.family->wrap->results_taken = true;
}

void device_may_write(Step& step, const Object& object, const Spans& spans) {
  device_uses(step, object);
  const Spans addresses = object.addresses(spans);
  if (addresses.empty()) return;
  if (!object.family->wrap) return device_may_write(step, addresses);
  stop_watching_sources(addresses);
  object.family->wrap->fingerprints.forget(addresses);
  ++object.family->wrap->writers;
  step.then([family = object.family](bool) { --family->wrap->writers; });
}

void host_fetches(Step& step, const Object& object, const Spans& spans) {
  auto& wrap = object.family->wrap;
  if (!wrap) return;
  // A driver with a copy may bring back more than it was asked for.
  device_may_write(step, object, spans);
  wrap->fingerprints.forget(wrap->stale);
  wrap->results_taken = true;
  wrap->suspected_read.reset();
  step.then([family = object.family, addresses = object.addresses(spans)](bool succeeded) {
    if (succeeded) family->wrap->stale = family->wrap->stale - addresses;
  });
}

void host_publishes(Step& step, const Object& object, const Spans& spans) {
  auto& wrap = object.family->wrap;
  if (!wrap) return;
  device_uses(step, object);
  wrap->fingerprints.forget(object.addresses(spans));
  step.then([family = object.family, addresses = object.addresses(spans)](bool succeeded) {
    if (succeeded) family->wrap->stale = family->wrap->stale - addresses;
  });
}

void device_wrote(const Object& object, const Spans& spans, const Use& use) {
  auto& wrap = object.family->wrap;
  if (!wrap || spans.empty()) return;
  wrap->stale += wrap->addresses(spans);
  wrap->stale_subject = object.subject;
  wrap->staled_by = use;
  wrap->ever_written = true;
  wrap->results_taken = false;
}

void take_fingerprints(Family& family, const Spans& spans) {
  auto& wrap = family.wrap;
  if (!wrap || !wrap->is_watched || wrap->writers > 0 || wrap->own.empty()) return;
  if (!is_mapped(wrap->extent.hull())) return stop_watching(*wrap);
  wrap->fingerprints.take((wrap->addresses(spans - family.mapped()) & wrap->own) - incoming());
}

void forget_all_fingerprints() {
  for (const auto& [address, family] : wraps)
    family->wrap->fingerprints.forget(family->wrap->extent);
}

void watch_wrap(const std::shared_ptr<Family>& family, bool is_undisturbed) {
  Wrap& wrap = *family->wrap;
  take_fingerprints(*family, wrap.extent.shifted(0 - address_of(wrap.host)));
  if (!wrap.is_watched || wrap.stale.empty()) return;
  const Spans stale = wrap.stale - wrap.addresses(family->mapped()) - lent_among(wrap.stale);
  if (!is_undisturbed) return note_unwatched(stale, *wrap.stale_subject, Kind::kStaleRead);
  Watched watched{stale_read_of(wrap)};
  // If the host has written them, it may also read them.
  watched.when_touched = [family](const Spans& addresses) {
    family->wrap->stale = family->wrap->stale - addresses;
  };
  if (!wrap.staled_by.kernel.empty())
    watched.when_suspected = [family](const Stack& after) { family->wrap->suspected_read = after; };
  add_watch(stale, watched);
}

}  // namespace zcopy::checker
