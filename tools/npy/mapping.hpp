// A file descriptor and a memory mapping, each closed by its destructor.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "common/text.hpp"

namespace zcopy::npy {

struct Descriptor {
  explicit Descriptor(int opened) : fd(opened) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (fd >= 0) close(fd);
  }
  int fd;
};

struct Unmap {
  size_t bytes;
  void operator()(char* address) const { munmap(address, bytes); }
};
using Mapping = std::unique_ptr<char, Unmap>;

inline Mapping map_file(int fd, size_t bytes, int protection, int flags) {
  if (bytes == 0) return nullptr;
  void* address = mmap(nullptr, bytes, protection, flags, fd, 0);
  if (address == MAP_FAILED) {
    tools::refuse("it cannot be mapped (", std::strerror(errno), "); keep it on an ordinary disk");
  }
  return {static_cast<char*>(address), Unmap{bytes}};
}

}  // namespace zcopy::npy
