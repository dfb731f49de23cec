// Descriptors, mappings and reserved addresses, with POSIX calls.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

namespace zcopy::core {

class Descriptor {
 public:
  // These throw if the file or the descriptor is not usable.
  static Descriptor open_for_reading(const char* path);
  static Descriptor duplicate(int fd);

  Descriptor(Descriptor&& other) noexcept : fd_(other.detach()) {}
  Descriptor& operator=(Descriptor&&) = delete;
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

// Addresses that nothing else will get, with no memory behind them.
std::shared_ptr<void> reserve_addresses(size_t bytes);

}  // namespace zcopy::core
