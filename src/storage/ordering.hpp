// Putting new commands, and the host, after the work that still uses a storage.
#pragma once

#include "storage/storage.hpp"

namespace zcopy::core {

// Makes the queue's later commands come after all use of the storage, and counts them as use.
// Returns the number of their entry in `in_flight`.
uint64_t order_on(Locked& state, const Queue& queue);

// zcopy does not see launches, so this counts as use all that is in the queues on which the headers
// allow kernels to have been launched.
void track_kernels(Locked& state, const Root& root);

// These block, and let go of the lock meanwhile. The first reports the failure of any of the work.
// The second waits for all that is left, and reports only a failure on the caller's own queue.
void wait_for(Locked& state, const InFlight::Entries& work);
void wait_for_all(Locked& state, const Queue& own);
// Instead of blocking, keeps a reference until the work that is known now has ended.
void keep_until_work_ends(Locked& state, const std::shared_ptr<void>& kept);

// Blocks until the work and the kernels that use it now have ended, or else keeps `kept` until
// then.
void await_work(Storage& storage, const Root& root, const std::shared_ptr<void>& kept);

// For a queue that will use the same bytes by another way. If it is of another context, this blocks
// instead. Returns whether there was any work.
bool order_before(Storage& storage, const Queue& queue);

// Call one of these before enqueuing a command that reads the host's bytes. Where the driver takes
// them at once, it blocks until the last command that writes them has ended. The first does not
// hold the lock meanwhile, so call it earlier too wherever the wait may be long.
void await_host_bytes(Storage& storage, const Queue& queue);
void await_host_bytes(Locked& state, const Queue& queue);

std::shared_ptr<Queue> queue_of(Storage& storage, const Root& root);
// The new queue comes after the old one.
void set_queue_of(Storage& storage, Root& root, const std::shared_ptr<Queue>& queue);

}  // namespace zcopy::core
