// Dropping roots. The last one closes the storage: its results go back to the host, and the plan of
// ownership/release_plan.hpp says when the driver's objects and the memory may go.
#pragma once

#include "storage/storage.hpp"

namespace zcopy::core {

struct Release {
  enum class Need {
    kNothing,  // Beyond what the memory's origin calls for.
    kMemory,   // Even memory of zcopy's own must be free on return.
    kBytes,    // Even that must hold the results on return, as it will be wrapped again.
  };
  Need need = Need::kNothing;
  // If there is one, the release does not block, and this runs once the memory may be freed.
  std::function<void()> callback{};
};

// The root is gone even if this throws.
void drop_root(Storage& storage, Root& root, Release release = {});

// Closes the storage, whatever roots it has. False if a run or a map is open.
bool evict(Storage& storage);

// A callback that several storages have runs when the last of them has let go.
ReleaseCallbacks release_callbacks_of(Storage& storage);
void add_release_callbacks(Storage& storage, const ReleaseCallbacks& callbacks);

}  // namespace zcopy::core
