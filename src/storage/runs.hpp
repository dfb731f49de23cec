// One storage's part in a run.
#pragma once

#include "storage/storage.hpp"

namespace zcopy::core {

// Throws what begin_run() would refuse.
void check_begin(Storage& storage, const RunUse& run);

// Whether begin_run() must not even be called before the producer has written the bytes.
bool begins_on_host(const Allocation& allocation, const RunUse& run);

// `run` must last until end_run(), which must follow even if this throws. `host_is_final` says that
// no other work is still to write the host's bytes.
void begin_run(Storage& storage, RunUse& run, bool host_is_final);

// Enqueues the hand-over to the host. The run is over even if this throws. `work` gets the number
// that note_end() needs.
void end_run(Storage& storage, const RunUse& run, Enqueue to, uint64_t& work);
// Says that the run's work ends with `event`, or has ended if that is null. Until then, later work
// comes after all that the run's queue has.
void note_end(Storage& storage, uint64_t work, const Event& event);

// Whether no run is open and no work is in flight.
bool is_idle(Storage& storage);

}  // namespace zcopy::core
