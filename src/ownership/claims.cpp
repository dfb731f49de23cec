#include "ownership/claims.hpp"

#include <condition_variable>

#include "base/mutex.hpp"

namespace zcopy::core {
namespace {

struct ClaimTable {
  Mutex<Rank::kTable> mutex;
  std::condition_variable_any claim_ended;
  std::map<Space, Intervals<Claim::Entry>> spaces{{Space(), {}}};
  uint64_t last_number = 0;

  // `found` must outlive the lock, as it may hold the last reference to a storage.
  void collect(Range range, const Space& space, std::vector<Claimant>& found) {
    const auto claims = spaces.find(space);
    if (claims == spaces.end()) return;
    claims->second.for_each(range, [&](const Claim::Entry& entry) {
      found.push_back({entry.range, entry.storage.lock(), entry.exclusive, entry.number});
    });
  }
};

}  // namespace

std::vector<Claimant> claimants_of(Range range, const Space& space) {
  std::vector<Claimant> found;
  auto& table = immortal<ClaimTable>();
  const std::scoped_lock lock(table.mutex);
  table.collect(range, space, found);
  return found;
}

bool await_end_of(const Claimant& claimant) {
  auto& table = immortal<ClaimTable>();
  const auto is_it = [&](const Claim::Entry& entry) { return entry.number == claimant.number; };
  for (std::unique_lock lock(table.mutex);; table.claim_ended.wait(lock)) {
    const Claim::Entry* entry = table.spaces.at({}).find(claimant.range, is_it);
    if (entry == nullptr) return true;
    if (!entry->ends_soon) return false;
  }
}

std::vector<Claimant> Claim::take(Entry entry, const Space& space) {
  std::vector<Claimant> found;
  auto& table = immortal<ClaimTable>();
  const std::scoped_lock lock(table.mutex);
  table.collect(entry.range, space, found);
  if (entry.exclusive && std::ranges::any_of(found, &Claimant::exclusive)) return found;
  entry.number = ++table.last_number;
  position_ = table.spaces[space].insert(std::move(entry));
  space_ = space;
  return found;
}

void Claim::mark_as_ending() {
  if (!position_) return;
  const std::scoped_lock lock(immortal<ClaimTable>().mutex);
  (*position_)->second.ends_soon = true;
}

void Claim::drop() {
  if (!position_) return;
  auto& table = immortal<ClaimTable>();
  const std::scoped_lock lock(table.mutex);
  if ((*position_)->second.ends_soon) table.claim_ended.notify_all();
  const auto claims = table.spaces.find(space_);
  claims->second.erase(*position_);
  if (space_ && claims->second.empty()) table.spaces.erase(claims);
  position_.reset();
}

}  // namespace zcopy::core
