// Page-aligned host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace zcopy::core {

struct FreeBlock {
  void operator()(std::byte* block) const { std::free(block); }
};
using HostBlock = std::unique_ptr<std::byte, FreeBlock>;

size_t page_size();

// Padded to whole pages, so that no other data shares a page or a cache line with it.
HostBlock allocate_host_block(size_t bytes);

inline size_t round_up(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

inline uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// The largest power of two, up to the page size, that divides the address.
inline size_t alignment_of(const void* pointer) {
  const uintptr_t bits = address_of(pointer) | page_size();
  return bits & (~bits + 1);
}

}  // namespace zcopy::core
