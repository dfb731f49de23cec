// Adding roots, and binding them: a bound root's bytes are the host's, except during a run.
#pragma once

#include "storage/storage.hpp"

namespace zcopy::core {

// False if the storage has closed.
bool add_root(Storage& storage, const std::shared_ptr<Root>& root);

// Blocks until the host may use the bytes. `role` is kBound or kBoundUnknowingly. A root that is
// bound already stays as it is.
void bind(Storage& storage, Root& root, Root::Role role);
void bind(Locked& state, Root& root, Root::Role role);
void unbind(Storage& storage, Root& root);

// A pointer's new cl_mem starts with the bytes that the host had when it was made, and so needs no
// upload in its first run. This gives that up, for when the host's bytes may change before then.
// Returns whether there was anything to give up.
bool start_on_host(Storage& storage, const Queue& queue);

}  // namespace zcopy::core
