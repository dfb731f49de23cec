// Shared memory and eventfds, which stand in for a producer's buffers and fences on Linux.
#pragma once

#include <cstddef>
#include <cstdint>

namespace zcopy::model {

#ifdef __linux__
constexpr bool kHasDescriptors = true;
#else
constexpr bool kHasDescriptors = false;
#endif

// A file in memory and a MAP_SHARED mapping of it. Both last for the whole process.
struct SharedMemory {
  int fd = -1;
  uint8_t* host = nullptr;
};
SharedMemory make_shared_memory(size_t bytes);
// A MAP_SHARED mapping of no file, which the imitated drivers do not take for a dma-buf's.
uint8_t* make_shared_pages(size_t bytes);

// Owns a descriptor that poll() finds readable once it has signalled.
class Fence {
 public:
  // An eventfd that has not signalled.
  Fence();
  explicit Fence(int owned) : fd_(owned) {}
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  ~Fence();

  int fd() const { return fd_; }
  void signal() const;
  bool has_signalled() const;

 private:
  int fd_;
};

}  // namespace zcopy::model
