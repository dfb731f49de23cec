// All that zcopy needs of the operating system. A port supplies one file for these.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "base/range.hpp"

namespace zcopy::core {

size_t page_size();

// The largest power of two, up to the page size, that divides the address.
inline size_t alignment_of(const void* pointer) {
  const uintptr_t bits = address_of(pointer) | page_size();
  return bits & (~bits + 1);
}

struct FreeBlock {
  void operator()(std::byte* block) const;
};
using HostBlock = std::unique_ptr<std::byte, FreeBlock>;

// Page-aligned and padded to whole pages, so that no other data shares a page or a cache line.
HostBlock allocate_host_block(size_t bytes);

// Addresses that nothing else will get, with no memory behind them.
std::shared_ptr<void> reserve_addresses(size_t bytes);

class Descriptor {
 public:
  // These throw if the file or the descriptor is not usable.
  static Descriptor open_for_reading(const char* path);
  static Descriptor duplicate(int fd);

  Descriptor(Descriptor&& other) noexcept : fd_(other.detach()) {}
  ~Descriptor();

  int get() const { return fd_; }
  int detach() { return std::exchange(fd_, -1); }
  bool is_writable() const;
  uint64_t size() const;

  // The address of byte `offset`, unmapped with the last reference. Null, with errno set, if the
  // system refuses.
  std::shared_ptr<void> map(uint64_t offset, size_t bytes, bool writable) const;

 private:
  explicit Descriptor(int fd) : fd_(fd) {}
  int fd_;
};

// Starts or ends the CPU's use of a dma-buf's mapping. False if the descriptor is no dma-buf.
bool sync_dma_buf(int fd, bool starting);

// A driver's threads do not survive fork(), so a child that called it would hang. The second
// function is true in a child that was forked after a call of the first.
void note_driver_use();
bool driver_lost_to_fork() noexcept;

}  // namespace zcopy::core
