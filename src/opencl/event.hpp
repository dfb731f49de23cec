// Questions about events, and user events.
#pragma once

#include <span>

#include "opencl/handle.hpp"

namespace zcopy::core {

using Events = std::span<const cl_event>;

// Negative if its command has failed.
cl_int status_of(cl_event event);
bool has_failed(cl_event event);
bool has_completed(cl_event event);
bool has_ended(cl_event event);  // Failed or completed.
void throw_if_failed(Events events);

// Null for a user event.
cl_command_queue queue_of(cl_event event);
// So that a wait for the event will end. It leaves `except` alone.
void flush_queue_of(cl_event event, cl_command_queue except = nullptr);

bool is_user_event(cl_event event);
Event create_user_event(cl_context context);
void end_user_event(const Event& event, bool succeeded);

}  // namespace zcopy::core
