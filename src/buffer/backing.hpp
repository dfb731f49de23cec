// Giving a root another storage. Its handle and bindings stay, and its views are detached.
#pragma once

#include "buffer/buffer.hpp"

namespace zcopy::core {

// zcopy_buffer_set_backing.
void set_backing(Buffer& buffer, const Request& request, std::function<void()> release_callback);

// Takes the memory of a new buffer that has the contents already, and releases its own.
void replace_memory(Buffer& buffer, Buffer& replacement);

// Closes its storage, and opens the same memory as the request says. If that fails, the buffer gets
// back what it had.
void reopen(Buffer& buffer, const std::shared_ptr<Workspace>& workspace, Request request);

}  // namespace zcopy::core
