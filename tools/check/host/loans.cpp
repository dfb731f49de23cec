#include "check/host/loans.hpp"

#include <algorithm>

#include "check/host/maps.hpp"
#include "check/host/watches.hpp"
#include "check/host/wraps.hpp"
#include "common/text.hpp"

namespace zcopy::checker {
namespace {

struct Loan {
  Clock tickets;
  std::shared_ptr<const Subject> subject;
  std::shared_ptr<const Use> use;  // The latest.
};

// Of a non-blocking write.
struct Source {
  Spans addresses;
  std::shared_ptr<const Subject> subject;
  std::shared_ptr<const Use> use;
  size_t hash;
};

using Loans = std::map<std::pair<size_t, size_t>, Loan>;  // By first address and end.
auto& loans = *new Loans;
// These two are by ticket.
auto& sources = *new std::map<size_t, Source>;
auto& targets = *new std::map<size_t, Spans>;
auto& incoming_addresses = *new std::list<Spans>;
size_t longest_loan = 0;
bool frees_are_seen = false;

Spans addresses_of(const Loans::value_type& loan) {
  return {loan.first.first, loan.first.second - loan.first.first};
}

template <class Predicate>
void erase_loans(Predicate ends) {
  std::erase_if(loans, [&](const Loans::value_type& loan) {
    if (!ends(loan)) return false;
    watch_start(loan.first.first, false);
    return true;
  });
}

template <class Predicate>
void verify_sources(Predicate ends) {
  std::erase_if(sources, [&](const auto& entry) {
    if (!ends(entry)) return false;
    const Source& source = entry.second;
    end_watches(source.addresses);
    const bool freed = !is_mapped(source.addresses.hull());
    if (freed || hash_of(source.addresses) != source.hash) {
      report(Kind::kWriteSourceChanged, *source.subject, *source.use,
             tools::text("the source of a non-blocking write was ", freed ? "freed" : "changed",
                         " before the program had seen the write end"));
    }
    return true;
  });
}

void before_free(const void* block, size_t bytes) {
  const Spans freed(address_of(block), bytes);
  std::optional<Loan> broken;
  {
    const Lock lock(state().mutex);
    erase_loans([&](const Loans::value_type& loan) {
      if (!freed.contains(loan.first.first)) return false;
      broken = loan.second;
      return true;
    });
    end_watches(freed);
    stop_watching_sources(freed);
    stop_watching_wraps(freed);
    note_freed_maps(freed);
  }
  if (!broken) return;
  report(Kind::kFreedInUse, *broken->subject, broken->use->at(Stack::here()),
         "host memory was freed before the program had seen the end of a command that uses it",
         *broken->use);
}

// The driver's own writes would count as touches, so the watch begins once the bytes have arrived.
void watch_target(Step& step, const Object& object, const Spans& addresses) {
  if (!can_watch(addresses, *object.subject, Kind::kEarlyRead)) return;
  if (!step.may_wait()) return note_unwatched(addresses, *object.subject, Kind::kEarlyRead);
  const size_t ticket = step.moment()->ticket;
  targets[ticket] = addresses;
  step.awaits([&step, ticket, subject = object.subject] {
    // Another thread may have learnt of its end by now, or have given the bytes to another command.
    if (!targets.contains(ticket) || is_anything_in_use()) return;
    note_place_of_watches(step.use().where);
    add_watch(targets[ticket],
              {{Kind::kEarlyRead, subject, step.use(),
                "the host used the target of a non-blocking read before it had seen the read end",
                /*bans_writes=*/true}});
    start_watches();
  });
}

}  // namespace

void start_loans() { frees_are_seen = on_free(before_free); }
bool sees_frees() { return frees_are_seen; }

void lend(Span addresses, const Step& step, const Object& object) {
  if (!targets.empty() && !lent_among({addresses.begin, addresses.bytes()}).empty())
    std::erase_if(targets,
                  [&](const auto& target) { return target.second.hull().overlaps(addresses); });
  const auto [place, is_new] = loans.try_emplace({addresses.begin, addresses.end});
  if (is_new) watch_start(addresses.begin, true);
  longest_loan = std::max(longest_loan, addresses.bytes());
  Loan& loan = place->second;
  loan.tickets = loan.tickets - state().order.known();
  loan.tickets += Clock(step.moment()->ticket, 1);
  loan.subject = object.subject;
  loan.use = step.shared_use();
}

Spans lent_among(const Spans& addresses) {
  const Span hull = addresses.hull();
  Spans all;
  for (auto loan = loans.lower_bound({hull.begin - std::min(hull.begin, longest_loan), 0});
       loan != loans.end() && loan->first.first < hull.end; ++loan)
    all += addresses_of(*loan);
  return addresses & all;
}

void forget_loans(const Spans& addresses) {
  erase_loans([&](const auto& loan) { return addresses_of(loan).overlaps(addresses); });
}

void end_loans() {
  const Clock& known = state().order.known();
  Spans arrived;
  std::erase_if(targets, [&](const auto& target) {
    if (known.contains(target.first)) arrived += target.second;
    return known.contains(target.first);
  });
  end_watches(arrived);
  verify_sources([&](const auto& source) { return known.contains(source.first); });
  erase_loans([&](const auto& loan) { return known.covers(loan.second.tickets); });
}

void abandon_loans() {
  forget_loans(all_addresses());
  sources.clear();
  targets.clear();
}

Spans incoming() {
  Spans all;
  for (const Spans& addresses : incoming_addresses) all += addresses;
  return all;
}

void device_may_write(Step& step, const Spans& addresses) {
  end_watches(addresses);
  stop_watching_sources(addresses);
  share_maps(addresses);
  step.then([entry = incoming_addresses.insert(incoming_addresses.end(), addresses)](bool) {
    incoming_addresses.erase(entry);
  });
}

void stop_watching_sources(const Spans& addresses) {
  verify_sources([&](const auto& source) { return source.second.addresses.overlaps(addresses); });
}

bool check_host_range(const Object& object, const Spans& addresses, const Use& use) {
  const Span hull = addresses.hull();
  const size_t end = end_of_heap_block(hull.begin);
  if (end != 0 ? hull.end <= end : is_mapped(hull)) return true;
  report(Kind::kHostOverrun, *object.subject, use,
         end != 0
             ? tools::text("the host's side ends ", hull.end - end, " bytes past its allocation")
             : "some of the host's side is not allocated");
  return false;
}

void downloads_to(Step& step, const Object& object, const Spans& addresses) {
  // A watch would take another command's use for the host's.
  const bool is_shared = !lent_among(addresses).empty();
  const bool fits = check_host_range(object, addresses, step.use());
  device_may_write(step, addresses);
  if (step.command().blocks) return;
  lend(addresses.hull(), step, object);
  if (fits && !is_shared) watch_target(step, object, addresses);
}

void uploads_from(Step& step, const Object& object, const Spans& addresses, bool is_own_memory) {
  end_watches_for_upload(addresses, step.use().where, is_own_memory);
  const bool fits = check_host_range(object, addresses, step.use());
  lend(addresses.hull(), step, object);
  // Behind a user event, that publishes what the host writes until it sets the event.
  if (is_own_memory && !step.moment()->gates.empty()) return;
  // Earlier commands may lawfully produce the source.
  if (!fits || step.command().blocks || object.subject->ignores(Kind::kWriteSourceChanged) ||
      incoming().overlaps(addresses) || is_under_writers(addresses))
    return;
  sources[step.moment()->ticket] = {addresses, object.subject, step.shared_use(),
                                    hash_of(addresses)};
}

}  // namespace zcopy::checker
