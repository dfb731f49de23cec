#include "buffer/registry.hpp"

namespace zcopy::core {
namespace {

struct Registry {
  struct Entry {
    Range range;
    Intervals<Entry>::Position position{};
  };

  Mutex<Rank::kTable> mutex;
  Intervals<Entry> entries;
  std::atomic<bool> was_used{false};
};

}  // namespace

void register_range(Range addresses) {
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  const auto position = registry.entries.insert({addresses});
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

bool is_registered(Range addresses) {
  auto& registry = immortal<Registry>();
  if (!registry.was_used || addresses.empty()) return false;
  const std::scoped_lock lock(registry.mutex);
  return registry.entries.find({addresses.offset, 1}, [&](const Registry::Entry& entry) {
    return entry.range.contains(addresses);
  }) != nullptr;
}

void clear_parked(Range addresses, const std::function<bool(const Claimant&)>& spare) {
  if (!immortal<Registry>().was_used) return;
  for (const Claimant& other : claimants_of(addresses)) {
    if (other.storage && other.storage->origin() == Storage::Origin::kPointer &&
        !(spare && spare(other)))
      other.storage->drop_parked();
  }
}

}  // namespace zcopy::core
