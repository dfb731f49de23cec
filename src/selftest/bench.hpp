// What a selftest does with one buffer or binding. Each check throws if a byte is wrong.
#pragma once

#include "io/io.hpp"

namespace zcopy::core::selftest {

using Bytes = std::vector<std::byte>;

// No two bytes that are near each other, or a page apart, are alike.
Bytes pattern(size_t count, unsigned seed);
void expect(const void* seen, const Bytes& wanted, const char* when);

class Bench {
 public:
  explicit Bench(const char* device);

  const std::shared_ptr<Workspace>& workspace() const { return workspace_; }

  // For a buffer that has pattern(size, 0).
  void check_contents(const Buffer& buffer) const;
  void check_image(const Buffer& image) const;
  // Maps, copies and runs. It returns what the device has last written, and the host has not seen.
  Bytes check_use(const Buffer::Ptr& buffer) const;
  // Binds arrays that start `offset` bytes into a page, the same or new ones in each run.
  Choice check_pointers(size_t offset, bool fresh) const;

  // How many times as fast a step on the buffer is as one with a write and a read, in hundredths.
  size_t speed(const Buffer::Ptr& buffer) const;

 private:
  Kernel kernel(const char* name) const;
  void launch(const Kernel& kernel, size_t items) const;
  // Makes the pattern in `from` that of the next seed in `to`.
  void advance(const Buffer& to, const Buffer& from, size_t bytes) const;
  Buffer::Ptr device_buffer(size_t bytes) const;
  Bytes read_plainly(const Buffer& buffer) const;
  void check_in_place(const Buffer& buffer) const;

  std::shared_ptr<Workspace> workspace_;
  Program program_;
};

}  // namespace zcopy::core::selftest
