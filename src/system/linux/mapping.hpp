// Ownership of what mmap returns.
#pragma once

#include <sys/mman.h>

#include "system/system.hpp"

namespace zcopy::core {

// The address `skipped` bytes in, or null if mmap failed.
inline std::shared_ptr<void> own_mapping(void* address, size_t bytes, size_t skipped = 0) {
  if (address == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(address) + skipped,
          [address, bytes](void*) { munmap(address, bytes); }};
}

}  // namespace zcopy::core
