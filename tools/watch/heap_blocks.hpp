// The blocks that malloc and its kin have handed out, found by any address within them. The
// preloaded library keeps it, so it takes no lock and needs no memory but its own.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace zcopy::watch {

// A block is filed under its size's highest bit, and its address in units of that bit. `capacity`
// is what malloc_usable_size says, since that is known again when the block is freed.
class HeapBlocks {
 public:
  // Smaller blocks are too many, and a block is also left out if its bucket is full.
  static constexpr size_t kLeastBytes = 128;

  void add(uintptr_t block, size_t capacity, size_t bytes) {
    if (capacity < kLeastBytes) return;
    for (Entry& entry : bucket_of(block, capacity)) {
      uintptr_t free = 0;
      if (entry.block == 0 && entry.block.compare_exchange_strong(free, block))
        return entry.bytes.store(bytes);
    }
  }

  // Returns the bytes that were asked for, or 0 if the block is not known.
  size_t remove(uintptr_t block, size_t capacity) {
    if (capacity < kLeastBytes) return 0;
    for (Entry& entry : bucket_of(block, capacity)) {
      if (entry.block != block) continue;
      const size_t bytes = entry.bytes.exchange(0);
      entry.block = 0;
      return bytes;
    }
    return 0;
  }

  // Where the block that holds the address ends, or 0.
  uintptr_t end_of(uintptr_t address) {
    for (size_t unit = kLeastBytes; unit != 0 && unit <= address; unit *= 2) {
      for (const size_t back : {size_t{0}, unit, 2 * unit}) {
        for (const Entry& entry : bucket_of(address - back, unit)) {
          const uintptr_t block = entry.block;
          const size_t bytes = entry.bytes;
          if (address - block < bytes && entry.block == block && block != 0) return block + bytes;
        }
      }
    }
    return 0;
  }

 private:
  struct Entry {
    std::atomic<uintptr_t> block;
    std::atomic<size_t> bytes;
  };
  using Bucket = std::array<Entry, 8>;
  static constexpr unsigned kBucketBits = 15;

  Bucket& bucket_of(uintptr_t address, size_t capacity) {
    const auto bits = static_cast<unsigned>(std::bit_width(capacity)) - 1;
    const uint64_t key = uint64_t{address} >> bits << 6 | bits;
    return buckets_[key * 0x9E3779B97F4A7C15 >> (64 - kBucketBits)];
  }

  std::array<Bucket, size_t{1} << kBucketBits> buckets_{};
};

}  // namespace zcopy::watch
