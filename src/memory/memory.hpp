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

  // Null if kernels take a pointer, which set_pointer_argument() then sets.
  virtual cl_mem mem() const = 0;
  virtual void set_pointer_argument(cl_kernel /*kernel*/, cl_uint /*index*/,
                                    size_t /*offset*/) const {}

  // Whether mem() accepts read, write and copy commands for buffers.
  virtual bool takes_commands() const { return false; }

  // The fixed host address of the first byte, or null if only a map gives one.
  virtual std::byte* host() const { return nullptr; }

  // Returns the address of the range's first byte, usable once the commands have ended.
  virtual void* map(Enqueue to, Range range, zcopy_access host_access) = 0;
  virtual void unmap(Enqueue to, void* mapped, Range range, zcopy_access host_access) = 0;
  // The smallest range around this one that can be handed over.
  virtual Range widen(Range range) const { return range; }

  // True if the host may use host() with no map, given publish() after its writes and fetch()
  // before its reads. These move bytes in one direction only, which maps cannot promise.
  virtual bool can_publish() const { return false; }
  virtual void publish(Enqueue /*to*/, Range /*range*/) {}
  virtual void fetch(Enqueue /*to*/, Range /*range*/) {}

  // For memory that other devices use too: takes it from them, and gives it back.
  virtual void acquire(Enqueue /*to*/) {}
  virtual void relinquish(Enqueue /*to*/) {}
  // False if a map that stays open would keep the memory from those devices.
  virtual bool may_stay_mapped() const { return true; }

  // Has `then` called, on any thread, once this has been destroyed and the driver has let go.
  // A back end whose driver does not say when that is asks for markers after every use.
  using LastUses = std::function<std::vector<Event>()>;
  virtual void when_unused(const LastUses& last_uses, std::function<void()> then) = 0;
};

}  // namespace zcopy::core
