// Host memory that its owner has promised to keep allocated. Only there may an io keep the cl_mem
// of a pointer that is no longer bound, which is called parking it.
#pragma once

#include "buffer/storage.hpp"

namespace zcopy::core {

// Registrations may overlap.
void register_range(Range addresses);
// False if no registration has exactly these addresses. Afterwards nothing is parked over them.
bool unregister_range(Range addresses);
// Whether one registration has all of them.
bool is_registered(Range addresses);

// Drops what is parked over the addresses, except in storages for which `spare` is true.
void clear_parked(Range addresses, const std::function<bool(const Claimant&)>& spare = nullptr);

}  // namespace zcopy::core
