// Keeping an object alive until the driver has got to some point, without blocking.
//
// Little is allowed inside a driver's callback, so the callback only passes the reference to a
// thread of zcopy's, which drops it. That thread sleeps until then.
#pragma once

#include <functional>
#include <memory>

#include "opencl/queue.hpp"

namespace zcopy::core {

// Returns false if the driver refuses to say when it destroys the object.
bool keep_until_destroyed(cl_mem mem, std::shared_ptr<void> kept) noexcept;

// The event's queue must have been flushed. With `by_polling` the event gets no callback, and the
// thread wakes now and then to ask about it.
void keep_until_complete(const Event& event, const std::shared_ptr<void>& kept, bool by_polling);

// Calls `then`, which must not block, on a thread of zcopy's once the event has completed or
// failed.
void when_ended(const Event& event, std::function<void()> then);

// Calls `release`, whose thread is not inside any callback and holds a reference of its own. If
// the driver calls back at once, its reference then need not cross to another thread.
void releasing_here(const std::function<void()>& release);

}  // namespace zcopy::core
