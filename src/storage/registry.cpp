#include "storage/registry.hpp"

#include "storage/release.hpp"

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

// Null if there is none. Its io can no longer take it out of the cache.
std::shared_ptr<Root> next_to_evict(Storage& storage) {
  const Locked state = storage.lock();
  std::shared_ptr<Root> root = state->roots.any_cached();
  if (!root) return nullptr;
  state->roots.set_role(*root, Root::Role::kEvicting);
  // Its io's queue may be busy with later runs, and closing the standing map must not wait for
  // those.
  if (state->standing_map != nullptr)
    logging_failure("making a queue",
                    [&] { root->queue = state.allocation().workspace->side_queue(); });
  return root;
}

void drop_cached_roots(const Claimant& claimant, FirstFailure& failure) {
  while (const std::shared_ptr<Root> root = next_to_evict(*claimant.storage)) {
    failure.attempt([&] { drop_root(*claimant.storage, *root); });
    // One that could not even begin to go must not be tried for ever.
    if (!root->is_gone()) break;
  }
  // Another thread may be closing the storage.
  await_end_of(claimant);
}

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
  drop_cached_over(addresses);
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

bool set_cached(Storage& storage, Root& root, bool cached) {
  const Locked state = storage.lock();
  if (root.is_gone() || root.role() == Root::Role::kEvicting) return false;
  state->roots.set_role(root, cached ? Root::Role::kCached : Root::Role::kBound);
  return true;
}

void drop_cached_over(Range addresses, const std::function<bool(const Claimant&)>& may_stay) {
  if (!immortal<Registry>().was_used) return;
  FirstFailure failure;
  for (const Claimant& other : claimants_of(addresses)) {
    if (!other.storage || other.storage->allocation().origin != Origin::kPointer) continue;
    if (may_stay && may_stay(other)) continue;
    drop_cached_roots(other, failure);
  }
  failure.rethrow();
}

}  // namespace zcopy::core
