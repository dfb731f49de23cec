// Follows cl_khr_command_buffer. The driver records and judges each command as usual, and what is
// enqueued is the layer's own list of them, one by one, so a tool needs no rules for command
// buffers.
#pragma once

#include <string_view>

#include "watch/watch.hpp"

namespace zcopy::watch {

// What the program gets in place of the driver's function. Null if the name is not one of these.
void* command_buffer_function(cl_platform_id platform, std::string_view name, void* drivers);

// An unknown function has been given this handle. If it is a command buffer, the list may be wrong
// from now on, so the driver's own is enqueued.
void distrust_command_buffer(void* handle);

}  // namespace zcopy::watch
