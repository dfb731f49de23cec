// Making a buffer of some memory: with a new storage, or one that it can share with others.
#pragma once

#include "buffer/buffer.hpp"

namespace zcopy::core {

// Null if the options have no release callback.
std::function<void()> callback_of(const zcopy_buffer_options& options);

Buffer::Ptr open_buffer(const std::shared_ptr<Workspace>& workspace, const Request& request,
                        std::function<void()> release_callback = nullptr);

// For memory that a buffer had until just now. No neighbour that it had then can stop it.
Buffer::Ptr open_buffer_again(const std::shared_ptr<Workspace>& workspace, const Request& request);

// What a buffer would get now, given the read-only buffers that overlap it. `leaving`, if there is
// one, is about to be released.
Choice choice_for(Workspace& workspace, const Request& request, const Buffer* leaving = nullptr);

// For a bound pointer that leads to the start of one of the user's buffers. Null if there is none.
// Throws if the pointer conflicts with a buffer.
Buffer::Ptr buffer_at_pointer(const std::shared_ptr<Workspace>& workspace, const Request& request);
// That, or else a buffer that only bindings use.
Buffer::Ptr open_pointer(const std::shared_ptr<Workspace>& workspace,
                         const std::shared_ptr<Queue>& queue, Request request);

}  // namespace zcopy::core
