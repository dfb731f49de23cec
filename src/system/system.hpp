// All that zcopy needs of the operating system. A port supplies one file for these.
#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/range.hpp"

namespace zcopy::core {

size_t page_size();
// At least 64.
size_t host_cache_line();
// Writes the processor's copy of that cache line to memory, where the system lets a program do so.
void clean_cache_line(const void* address);
// Such as "Linux aarch64".
std::string system_name();

// The largest power of two, up to the page size, that divides the address.
inline size_t alignment_of(const void* pointer) {
  const uintptr_t bits = address_of(pointer) | page_size();
  return bits & (~bits + 1);
}

// Page-aligned, or null. `bytes` is a multiple of the page size.
std::byte* allocate_pages(size_t bytes);
void free_pages(std::byte* pages);

// Addresses that nothing else will get, with no memory behind them.
std::shared_ptr<void> reserve_addresses(size_t bytes);

// What lies behind some addresses. Drivers share one kind and copy or refuse another.
struct Pages {
  enum class Backing { kAnonymous, kShared, kFile, kDevice };
  Backing backing = Backing::kAnonymous;
  bool writable = true;

  bool operator==(const Pages&) const = default;
};

// Each kind that the range has. A range that the system cannot describe counts as a device's.
std::vector<Pages> pages_in(Range addresses);

// Takes a file's pages out of the process's resident memory. They come back when they are read. The
// range must lie in a mapping that Descriptor::map made.
void unload_file_pages(Range addresses);

// A second address for the same bytes, which is unmapped with the last reference. Null unless they
// lie in one shared mapping of a file or of memory.
std::shared_ptr<void> map_again(Range addresses);

// One page of some kind, whose first byte can be changed behind a driver's back.
class SamplePage {
 public:
  // Null if the system cannot make one. With `may_replace`, mark() may put another page at the
  // address, which only a driver on the CPU can follow; a device's page is then `fd`'s first.
  static std::unique_ptr<SamplePage> make(Pages kind, bool may_replace, int fd = -1);
  virtual ~SamplePage() = default;

  virtual std::byte* address() const = 0;
  virtual void mark(std::byte value) = 0;
};

// Paths are UTF-8. The file is binary, and no child inherits it.
std::FILE* open_file(const char* path, const char* mode);

class Descriptor {
 public:
  // These throw if the file or the descriptor is not usable.
  static Descriptor open_for_reading(const char* path);
  static Descriptor duplicate(int fd);
  static Descriptor own(int fd) { return Descriptor(fd); }
  // Zeroed memory that can be mapped.
  static Descriptor in_memory(size_t bytes);
  // A dma-buf from the heap of that name.
  static Descriptor from_heap(const char* heap, size_t bytes);
  // One that becomes readable at raise().
  static Descriptor signal();

  Descriptor(Descriptor&& other) noexcept : fd_(other.detach()) {}
  ~Descriptor();

  int get() const { return fd_; }
  int detach() { return std::exchange(fd_, -1); }
  bool is_writable() const;
  uint64_t size() const;
  void raise() const;

  // The address of byte `offset`, unmapped with the last reference. Null, with errno set, if the
  // system refuses.
  std::shared_ptr<void> map(uint64_t offset, size_t bytes, bool writable) const;

 private:
  explicit Descriptor(int fd) : fd_(fd) {}
  int fd_;
};

// A dma-buf is idle when the devices that have fences on it have stopped writing it and, for
// `writing`, also reading it. A file always is.
bool is_dma_buf_idle(int fd, bool writing);
void await_dma_buf(int fd, bool writing);
// Starts or ends the CPU's use of a dma-buf's mapping, which keeps its caches right and promises no
// waiting. False if the descriptor is no dma-buf.
bool sync_dma_buf(int fd, bool starting, bool writing);

// What all descriptors of one file or dma-buf have in common.
using FileId = std::pair<uint64_t, uint64_t>;
// Empty if that cannot be told.
std::optional<FileId> file_id(int fd);

inline bool is_same_file(int fd, int other) {
  const std::optional<FileId> id = file_id(fd);
  return fd == other || (id && id == file_id(other));
}

bool is_sync_file(int fd);

class FenceWaiter {
 public:
  virtual ~FenceWaiter() = default;
  // Called once. A fence that is given up has not succeeded.
  virtual void end(bool succeeded) = 0;
  // Asked now and then of a fence that has been pending for long, by one thread at a time.
  virtual bool is_abandoned() = 0;
};
// Ends the waiter once the descriptor is readable: perhaps at once, and otherwise on a thread that
// serves all fences. With `for_writing` it is a dma-buf, which must also have no readers.
void watch_fence(Descriptor fence, bool for_writing, std::unique_ptr<FenceWaiter> waiter);

// A reference to an AHardwareBuffer, or null where there is no such thing.
std::shared_ptr<void> retain_hardware_buffer(void* buffer);
// Whether it has any format but BLOB. False if that cannot be told.
bool is_picture_in_hardware_buffer(void* buffer);
std::shared_ptr<void> allocate_hardware_buffer(size_t bytes);

// A library is never closed. Null, with the system's reason, if it cannot be loaded.
void* open_library(const char* name, std::string* problem);
void* find_symbol(void* library, const char* name);
// The loaders that the process already has, and then the names to try.
std::vector<std::string> opencl_library_names();
extern const char* const kHowToGetOpenCl;

// Calls `last` as the process exits, if other threads still run then.
void before_threads_end(void (*last)());

// A driver's threads do not survive fork(), so a child that called it would hang. The second
// function is true in a child that was forked after a call of the first.
void note_driver_use();
bool driver_lost_to_fork() noexcept;

// Makes a shared mapping behave like private memory across fork(): while the result lives, each
// child gets a copy of the pages in their place. In a child, dropping the result frees that copy.
std::shared_ptr<void> copy_into_forked_children(std::byte* pages, size_t bytes);

}  // namespace zcopy::core
