// The interface of a memory back end: one allocation, and the commands that hand its bytes over.
// Back ends only enqueue. Ownership, ordering, waiting and counting are the caller's.
#pragma once

#include <cstddef>
#include <functional>

#include "memory/access.hpp"
#include "opencl/queue.hpp"

namespace zcopy::core {

class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  virtual cl_mem mem() const = 0;

  // The fixed host address of the first byte, or null if only a map gives one.
  virtual std::byte* host() const { return nullptr; }

  // Returns the address of the range's first byte, usable once the commands have ended.
  virtual void* map(Enqueue to, Range range, zcopy_access host_access) = 0;
  virtual void unmap(Enqueue to, void* mapped, Range range, zcopy_access host_access) = 0;

  // True if the host may use host() with no map, given publish() after its writes and fetch()
  // before its reads. These move bytes in one direction only, which maps cannot promise.
  virtual bool can_publish() const { return false; }
  virtual void publish(Enqueue /*to*/, Range /*range*/) {}
  virtual void fetch(Enqueue /*to*/, Range /*range*/) {}

  // Has `then` called, on any thread, once this has been destroyed and the driver has let go.
  virtual void when_unused(const Queue& queue, std::function<void()> then) = 0;
};

}  // namespace zcopy::core
