// zcopy's own descriptor of imported memory, and its mapping, which last until the driver has let
// go.
#pragma once

#include "opencl/later.hpp"
#include "system/system.hpp"

namespace zcopy::core {

// All use of a dma-buf's mapping, also a CPU driver's, must lie inside the life of one of these.
using CpuAccess = std::shared_ptr<void>;

struct MappedDescriptor : std::enable_shared_from_this<MappedDescriptor> {
  explicit MappedDescriptor(int fd) : descriptor(Descriptor::duplicate(fd)) {}

  // Null if it is no dma-buf. It blocks until the dma-buf is idle.
  CpuAccess cpu_access(bool writing) {
    if (is_dma_buf) await_dma_buf(descriptor.get(), writing);
    if (is_dma_buf) is_dma_buf = sync_dma_buf(descriptor.get(), true, writing);
    if (!is_dma_buf) return nullptr;
    return {this, [self = shared_from_this(), writing](void*) {
              sync_dma_buf(self->descriptor.get(), false, writing);
            }};
  }

  Descriptor descriptor;
  std::shared_ptr<void> mapping;
  std::atomic<bool> is_dma_buf{true};  // Until the system says otherwise.
};

// Lets the access last until the queue's present work has ended.
inline void extend(const CpuAccess& access, const Queue& queue) {
  if (access) keep_until_complete(queue.marker(), access, queue.shuns_callbacks());
}

}  // namespace zcopy::core
