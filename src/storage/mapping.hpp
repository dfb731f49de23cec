// Maps of a storage. Each buffer has at most one, with others nested in it; `handle` says whose it
// is.
#pragma once

#include "storage/storage.hpp"

namespace zcopy::core {

// Locks the storage for a step that open maps may forbid. It first tries again to close the maps
// of handles that have gone.
Locked lock_for_step(Storage& storage);
// Throws what the state machine says of the step now.
void check_step(Storage& storage, Step step);

// These throw what the call would.
void check_map(Storage& storage, const void* handle, Range range, zcopy_access access);
void check_unmap(Storage& storage, const void* handle);

struct Mapper {
  const void* handle;
  const Root* root;  // Its release closes the map. Null for a map that lasts for one call.
};

// Blocks if `done` is null.
void* map(Storage& storage, Mapper mapper, const Queue& queue, Range range, zcopy_access access,
          Events after, Event* done);
void unmap(Storage& storage, const void* handle, const Queue& queue, Events after, Event* done);

// For a handle that is going, and that may have a map. If the driver refuses the unmap, these
// throw, and the map stays open with no handle, so that the host's writes are not lost.
void abandon_map(Locked& state, const void* handle, const Queue& queue);
// The same, where commands on the queue may still be using the mapped address.
void abandon_map_in_use(Storage& storage, const void* handle, const Queue& queue);

// For the release of one of several roots, and of the last.
void abandon_maps_of(Locked& state, const Root& root, FirstFailure& failure);
void close_all_maps(Locked& state, const Queue& queue, FirstFailure& failure);

}  // namespace zcopy::core
