// The one rule for bytes that several storages, or a storage and the host, reach in different ways:
// they conflict if one of them writes. imports.hpp has the same for bytes that have several
// addresses.
#pragma once

#include "storage/storage.hpp"

namespace zcopy::core {

// The claims on the addresses whose storage is open.
std::vector<Claimant> open_claimants_of(Range addresses);

// Whether a buffer's kernels could at any time conflict with reading its bytes, or writing them. A
// bound pointer has kernels only in runs, which are judged as they begin.
inline bool always_conflicts(const Allocation& allocation, bool writing) {
  return allocation.origin != Origin::kPointer && (writing || allocation.device_writes());
}

// Throws unless the host may use the memory now. `self` is a storage whose own rules are checked
// elsewhere, or null.
void require_hosts(Range addresses, bool writing, const Storage* self = nullptr);

// Throws if the run conflicts with another storage of the same addresses, unless `is_in_same_run`
// is true of that. Inside one run, such an input is a copy of the bytes as they were at the start.
void require_no_conflict(const Storage& storage, const RunUse& run,
                         const std::function<bool(const Storage&)>& is_in_same_run);

// Orders a run's queue after the work of other storages of the same bytes. Returns whether there
// was any.
bool order_after_neighbours(Storage& storage, const Queue& queue, bool writing);
// The same for a command on ordinary memory, after the runs in flight that have it.
bool order_after_runs(Range addresses, const Queue& queue, bool writing);

}  // namespace zcopy::core
