#include "check/loans.hpp"

#include <algorithm>

#include "check/pending.hpp"
#include "check/private_memory.hpp"

namespace zcopy::checker {
namespace {

constexpr char kHidden = '\xff';

struct Loan {
  Clock tickets;
  std::shared_ptr<const Subject> subject;
  Use use;  // The latest.
};

struct Target {
  Spans addresses;
  size_t ticket;
  Spans trapped{};
  std::vector<std::pair<char*, std::string>> saved{};
};

using Loans = std::map<std::pair<size_t, size_t>, Loan>;  // By first address and end.
auto& loans = *new Loans;
auto& targets = *new std::list<Target>;

bool overlaps(const Loans::value_type& loan, const Spans& addresses) {
  return Spans(loan.first.first, loan.first.second - loan.first.first).overlaps(addresses);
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
void show_if(Predicate shows) {
  targets.remove_if([&](const Target& target) {
    if (!shows(target)) return false;
    clear_traps(target.trapped);
    for (const auto& [place, bytes] : target.saved) {
      // A faulty program may have given the memory up, or used it for something else.
      if (is_mapped({address_of(place), address_of(place) + bytes.size()}) &&
          std::all_of(place, place + bytes.size(), [](char byte) { return byte == kHidden; }))
        std::ranges::copy(bytes, place);
    }
    return true;
  });
}

void check_free(const void* block, size_t bytes) {
  const Spans freed(address_of(block), bytes);
  std::optional<Loan> broken;
  {
    const Lock lock(state().mutex);
    erase_loans([&](const Loans::value_type& loan) {
      if (!freed.contains(loan.first.first)) return false;
      broken = loan.second;
      return true;
    });
    if (!broken) return;
    show_targets(freed);
    stop_watching_sources(freed);
    for (const auto& [mem, object] : state().objects) {
      Family& family = *object->family;
      if (family.is_wrapped && freed.contains(address_of(family.mirror->host())))
        family.mirror->stop_watching();
    }
  }
  report(Kind::kFreedInUse, *broken->subject, broken->use.at(Stack::here()),
         "host memory was freed before the program had seen the end of a command that uses it",
         broken->use);
}

}  // namespace

void start_loans() { on_free(check_free); }

void lend(Span addresses, size_t ticket, const std::shared_ptr<const Subject>& subject,
          const Use& use) {
  const auto [place, is_new] = loans.try_emplace({addresses.begin, addresses.end});
  if (is_new) watch_start(addresses.begin, true);
  Loan& loan = place->second;
  loan.tickets = loan.tickets - state().order.known();
  loan.tickets.add({ticket, ticket + 1});
  loan.subject = subject;
  loan.use = use;
}

bool is_lent(const Spans& addresses) {
  return std::ranges::any_of(loans, [&](const auto& loan) { return overlaps(loan, addresses); });
}

void forget_loans(const Spans& addresses) {
  erase_loans([&](const auto& loan) { return overlaps(loan, addresses); });
}

void plan_to_hide(const Spans& target, size_t ticket) { targets.push_back({target, ticket}); }

void hide_target(size_t ticket, const Hazard& hazard) {
  const auto target = std::ranges::find(targets, ticket, &Target::ticket);
  if (target == targets.end()) return;
  if (can_trap(pointer_to(target->addresses.hull().begin))) {
    for (const Span span : target->addresses) target->trapped.add(pages_within(span));
  }
  for (const Span span : private_memory_in(target->addresses - target->trapped)) {
    target->saved.emplace_back(pointer_to(span.begin),
                               std::string(pointer_to(span.begin), span.bytes()));
    std::memset(pointer_to(span.begin), kHidden, span.bytes());
  }
  set_traps(target->trapped, hazard);
}

void show_targets(const Spans& addresses) {
  show_if([&](const Target& target) { return target.addresses.overlaps(addresses); });
}

void end_loans() {
  const Clock& known = state().order.known();
  show_if([&](const Target& target) { return known.contains(target.ticket); });
  erase_loans([&](const auto& loan) { return known.covers(loan.second.tickets); });
}

}  // namespace zcopy::checker
