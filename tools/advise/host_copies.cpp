#include "advise/host_copies.hpp"

#include <dlfcn.h>

#include "advise/gauges.hpp"
#include "advise/ledger.hpp"
#include "watch/pages.hpp"

namespace zcopy::advise {
namespace {

using Copies = std::map<size_t, HostCopy>;  // By first address. They do not overlap.
auto& copies = *new Copies;

// The last that was looked up, as the next upload is likely to come from it too.
struct KnownArea {
  Span addresses{};
  bool is_file = false;
} known_area;
constinit Budget area_budget(0.01);

void hold_twice(Account& account, uint64_t bytes) {
  if (!totals.sees_frees) return;
  hold(account, kTwice, bytes);
  uint64_t& high = account.tally.highs.twice_bytes;
  high = std::max(high, account.held[kTwice]);
}

// Two sites move the same bytes, which can be saved only once.
void pass_to(Account& account, const HostCopy& copy) {
  const uint64_t bytes = copy.addresses.bytes();
  let_go(*copy.account, kTwice, bytes);
  uint64_t& high = copy.account->tally.highs.twice_bytes;
  high -= std::min(high, bytes);
  hold_twice(account, bytes);
}

Copies::iterator remove_copy(Copies::iterator place) {
  const HostCopy& copy = place->second;
  let_go(*copy.account, kTwice, copy.addresses.bytes());
  copy.object->copies.erase(copy.place);
  watch_start(copy.addresses.begin, false);
  return copies.erase(place);
}

Copies::iterator first_copy_past(size_t address) {
  const auto after = copies.upper_bound(address);
  if (after == copies.begin() || std::prev(after)->second.addresses.end <= address) return after;
  return std::prev(after);
}

void remove_copies(Span addresses) {
  for (auto place = first_copy_past(addresses.begin);
       place != copies.end() && place->first < addresses.end;)
    place = remove_copy(place);
}

void remember_area(KnownArea area) {
  if (known_area.addresses.bytes() > 0) watch_start(known_area.addresses.begin, false);
  known_area = area;
  if (known_area.addresses.bytes() > 0) watch_start(known_area.addresses.begin, true);
}

}  // namespace

HostCopy* find_copy(Span addresses) {
  const auto place = first_copy_past(addresses.begin);
  if (place == copies.end()) return nullptr;
  const Span held = place->second.addresses;
  return held.begin <= addresses.begin && addresses.end <= held.end ? &place->second : nullptr;
}

void add_copy(const HostCopy& copy) {
  HostCopy* same = find_copy(copy.addresses);
  if (same != nullptr && same->addresses == copy.addresses && same->object == copy.object &&
      same->place == copy.place) {
    if (same->account != copy.account) pass_to(*copy.account, *same);
    *same = copy;
    return;
  }
  remove_copies(copy.addresses);
  if (const auto older = copy.object->copies.find(copy.place); older != copy.object->copies.end())
    remove_copy(copies.find(older->second));
  copies.emplace(copy.addresses.begin, copy);
  copy.object->copies[copy.place] = copy.addresses.begin;
  watch_start(copy.addresses.begin, true);
  hold_twice(*copy.account, copy.addresses.bytes());
}

void pass_copies_on(Object& from, Object& to) {
  for (const auto& [place, address] : std::exchange(from.copies, {})) {
    HostCopy& copy = copies.at(address);
    copy.object = &to;
    // Its place in the other object is not known, so it gets one that no transfer has.
    copy.place = ~address;
    to.copies[copy.place] = address;
  }
}

void forget_copies_of(Object& object) {
  while (!object.copies.empty()) remove_copy(copies.find(object.copies.begin()->second));
}

void forget_copies_at(Span freed) {
  if (freed.overlaps(known_area.addresses)) remember_area({});
  const auto first = first_copy_past(freed.begin);
  if (first != copies.end() && first->first < freed.end)
    note_free(freed.bytes(), [&] { remove_copies(freed); });
}

bool is_in_file(size_t address) {
  if (end_of_heap_block(address) != 0) return false;
  {
    const Lock lock(advice_mutex);
    if (known_area.addresses.overlaps({address, address + 1})) return known_area.is_file;
    if (area_budget.seconds_left() <= 0) return false;
  }
  const uint64_t start = now();
  const FileArea area = file_area_at(address);
  // A program's own arrays lie in the mapping of its executable or library.
  Dl_info library;
  const bool is_file = area.is_file && dladdr(pointer_to(address), &library) == 0;
  const Lock lock(advice_mutex);
  area_budget.spend(seconds_since(start));
  remember_area({area.addresses, is_file});
  return is_file;
}

}  // namespace zcopy::advise
