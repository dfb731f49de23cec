// The commands that give all of a storage to the host, or to the device. The caller has ordered the
// queue, unless a function says otherwise.
#pragma once

#include "storage/storage.hpp"

namespace zcopy::core {

using Ranges = std::span<const Range>;

// There are two legal ways for the host to have memory between runs. Read and write commands on the
// host pointer move only the bytes that are needed. A standing map, which stays open until the
// device needs the memory, moves everything both ways. So it suits only memory that is in place.
bool uses_standing_map(const Locked& state);

// Orders the queue after a dma-buf's own fences, which no import extension promises to wait for.
void follow_other_devices(const Allocation& allocation, const Queue& queue, bool writing);

// Only `results` and `inputs` need to arrive.
void hand_to_host(Locked& state, Enqueue to, Ranges results);
void hand_to_device(Locked& state, Enqueue to, Ranges inputs);

// These order the queue themselves.
void hand_all_to_device(Locked& state, const Queue& queue);
void close_standing_map(Locked& state, const Queue& queue);
// For a release: leaves the results in the host's memory, with nothing mapped.
void write_back(Locked& state, const Queue& queue, Ranges results);

}  // namespace zcopy::core
