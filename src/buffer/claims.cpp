#include "buffer/claims.hpp"

#include <map>
#include <mutex>

namespace zcopy::core {
namespace {

struct Entry {
  size_t bytes;
  std::weak_ptr<Storage> storage;
};

// The mutex is never held across a call to the driver.
struct Table {
  std::mutex mutex;
  std::map<size_t, Entry> by_start;

  std::optional<Claimant> find(Range addresses) const {
    auto next = by_start.upper_bound(addresses.offset);
    if (next != by_start.begin()) {
      const auto previous = std::prev(next);
      if (previous->first + previous->second.bytes > addresses.offset) next = previous;
    }
    if (next == by_start.end() || next->first >= addresses.end()) return std::nullopt;
    return Claimant{{next->first, next->second.bytes}, next->second.storage.lock()};
  }
};

// Never destroyed, because buffers may be released from static destructors and driver threads.
Table& table() {
  static auto* const instance = new Table;
  return *instance;
}

}  // namespace

std::optional<Claimant> find_claimant(Range addresses) {
  const std::scoped_lock lock(table().mutex);
  return table().find(addresses);
}

Claim::~Claim() {
  if (!start_) return;
  const std::scoped_lock lock(table().mutex);
  table().by_start.erase(*start_);
}

std::optional<Claimant> Claim::take(Range addresses, const std::shared_ptr<Storage>& storage) {
  const std::scoped_lock lock(table().mutex);
  if (auto other = table().find(addresses)) return other;
  table().by_start.emplace(addresses.offset, Entry{addresses.bytes, storage});
  start_ = addresses.offset;
  return std::nullopt;
}

void Claim::orphan() const {
  if (!start_) return;
  const std::scoped_lock lock(table().mutex);
  table().by_start.at(*start_).storage.reset();
}

}  // namespace zcopy::core
