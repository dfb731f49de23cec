// Host memory that its owner has promised to keep allocated. Only there may an io keep the cl_mem
// of a pointer that is no longer bound, which is called parking it.
#pragma once

#include "buffer/storage.hpp"

namespace zcopy::core {

// Registrations may overlap.
void register_range(Range addresses);
// False if no registration has exactly these addresses. Afterwards nothing is parked over them.
bool unregister_range(Range addresses);
// The number of a registration that has all of them, or zero. No number is used twice.
uint64_t registration_of(Range addresses);
inline bool is_registered(Range addresses) { return registration_of(addresses) != 0; }

// Drops what is parked over the addresses, except in storages for which `spare` is true. All of it
// goes even if this throws.
void clear_parked(Range addresses, const std::function<bool(const Claimant&)>& spare = nullptr);

}  // namespace zcopy::core
