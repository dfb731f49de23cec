#include "ownership/claims.hpp"

#include "base/mutex.hpp"

namespace zcopy::core {
namespace {

struct Table {
  Mutex<Rank::kTable> mutex;
  Intervals<Claim::Entry> claims;

  void collect(Range addresses, std::vector<Claimant>& found) {
    claims.find(addresses, [&](const Claim::Entry& entry) {
      found.push_back({entry.range, entry.storage.lock(), entry.exclusive});
      return false;
    });
  }
};

}  // namespace

std::vector<Claimant> claimants_of(Range addresses) {
  std::vector<Claimant> found;
  const std::scoped_lock lock(immortal<Table>().mutex);
  immortal<Table>().collect(addresses, found);
  return found;
}

std::vector<Claimant> Claim::take(const Entry& entry) {
  std::vector<Claimant> found;
  auto& table = immortal<Table>();
  const std::scoped_lock lock(table.mutex);
  table.collect(entry.range, found);
  if (!entry.exclusive || std::ranges::none_of(found, &Claimant::exclusive))
    position_ = table.claims.insert(entry);
  return found;
}

Claim::~Claim() {
  if (!position_) return;
  const std::scoped_lock lock(immortal<Table>().mutex);
  immortal<Table>().claims.erase(*position_);
}

}  // namespace zcopy::core
