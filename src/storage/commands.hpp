// What a command of zcopy's, such as a copy, must do before and after it uses a storage.
#pragma once

#include "storage/storage.hpp"

namespace zcopy::core {

// Throws if an open run has some of the bytes only as an input. In place the host would get what a
// command writes there, and otherwise it would not. `bytes` is in the storage.
void require_writable(Storage& storage, const Layout& bytes);

// Whether a command can name the cl_mem now. Otherwise the bytes must be mapped for it.
bool takes_commands(Storage& storage, bool is_target);

// These go round a command that names the cl_mem. `bytes` is in the storage.
void before_command(Storage& storage, const Queue& queue, const Layout& bytes);
void after_command(Storage& storage, const Queue& queue, const Layout& bytes, bool is_target);

// This goes after a command that uses the address of a map, unless it has been waited for.
void after_command_on_map(Storage& storage, const Queue& queue, bool is_target);

// Makes the release wait for a command that names the storage's host memory as ordinary memory.
// False if it is too late for that.
bool delay_release(Storage& storage, const Work& command);

}  // namespace zcopy::core
