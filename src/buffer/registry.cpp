#include "buffer/registry.hpp"

namespace zcopy::core {
namespace {

struct Registry {
  struct Entry {
    Range range;
    uint64_t number;
    Intervals<Entry>::Position position{};
  };

  Mutex<Rank::kTable> mutex;
  Intervals<Entry> entries;
  std::atomic<bool> was_used{false};
  uint64_t numbers = 0;
};

}  // namespace

void register_range(Range addresses) {
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  const auto position = registry.entries.insert({addresses, ++registry.numbers});
  position->second.position = position;
  registry.was_used = true;
}

bool unregister_range(Range addresses) {
  auto& registry = immortal<Registry>();
  std::unique_lock lock(registry.mutex);
  const auto* found =
      registry.entries.find({addresses.offset, 1},
                            [&](const Registry::Entry& entry) { return entry.range == addresses; });
  if (found == nullptr) return false;
  registry.entries.erase(found->position);
  lock.unlock();
  clear_parked(addresses);
  return true;
}

uint64_t registration_of(Range addresses) {
  auto& registry = immortal<Registry>();
  if (!registry.was_used || addresses.empty()) return 0;
  const std::scoped_lock lock(registry.mutex);
  const auto* found = registry.entries.find(
      {addresses.offset, 1},
      [&](const Registry::Entry& entry) { return entry.range.contains(addresses); });
  return found != nullptr ? found->number : 0;
}

void clear_parked(Range addresses, const std::function<bool(const Claimant&)>& spare) {
  if (!immortal<Registry>().was_used) return;
  FirstFailure failure;
  for (const Claimant& other : claimants_of(addresses)) {
    if (other.storage && other.storage->origin() == Storage::Origin::kPointer &&
        !(spare && spare(other)))
      failure.attempt([&] { other.storage->drop_parked(); });
  }
  failure.rethrow();
}

}  // namespace zcopy::core
