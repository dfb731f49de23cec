// Host memory that its owner has promised to keep allocated. Only there may an io keep the cl_mem
// of a pointer that is no longer bound, in its cache.
#pragma once

#include "storage/storage.hpp"

namespace zcopy::core {

// Registrations may overlap.
void register_range(Range addresses);
// False if no registration has exactly these addresses. Afterwards nothing is cached over them.
bool unregister_range(Range addresses);
// The number of a registration that has all of them, or zero. No number is used twice.
uint64_t registration_of(Range addresses);
inline bool is_registered(Range addresses) { return registration_of(addresses) != 0; }

// Marks a pointer's root as being in a cache, or as bound to a name again. False if it has been
// dropped, or is about to be.
bool set_cached(Storage& storage, Root& root, bool cached);

// Drops the cached roots over the addresses, except in storages for which `may_stay` is true. All
// of them go even if this throws.
void drop_cached_over(Range addresses,
                      const std::function<bool(const Claimant&)>& may_stay = nullptr);

}  // namespace zcopy::core
