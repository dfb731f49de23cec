// The one rule for host memory that several users name: they conflict if one of them writes.
#pragma once

#include "buffer/storage.hpp"

namespace zcopy::core {

enum class When {
  kNow,   // Against what the device is using at this moment.
  kEver,  // Against what kernels may do to a buffer at any time. Bound pointers do not count.
};

// The first claim that conflicts with reading the addresses, or writing them. Claims for which
// `ignore` is true are left out.
template <class Ignore>
std::optional<Claimant> find_conflict(Range addresses, bool writing, When when, Ignore ignore) {
  for (Claimant& other : claimants_of(addresses)) {
    Storage* storage = other.storage.get();
    if (storage == nullptr || !storage->is_open() || ignore(other)) continue;
    const size_t first = std::max(addresses.offset, other.addresses.offset);
    const Range common{first - other.addresses.offset,
                       std::min(addresses.end(), other.addresses.end()) - first};
    if (when == When::kNow ? storage->device_forbids(common, writing)
                           : storage->origin() != Storage::Origin::kPointer &&
                                 (writing || writes(storage->device_access()))) {
      return std::move(other);
    }
  }
  return std::nullopt;
}

// Throws unless the host may use the memory now. `self` is a storage whose own rules are checked
// elsewhere, or null.
inline void require_hosts(Range addresses, bool writing, const Storage* self = nullptr) {
  if (find_conflict(addresses, writing, When::kNow,
                    [&](const Claimant& other) { return other.storage.get() == self; })) {
    fail(ZCOPY_ERROR_OVERLAP, "some of the ", addresses.bytes, " bytes at ",
         pointer_to(addresses.offset),
         " belong to a buffer or a run, and are the device's now; name that buffer instead, or "
         "first map it or end the run");
  }
}

}  // namespace zcopy::core
