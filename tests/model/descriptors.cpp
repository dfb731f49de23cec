#include "model/descriptors.hpp"

#include "common/text.hpp"
#include "support/system.hpp"

#ifdef __linux__
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#endif

namespace zcopy::model {

Fence::~Fence() { test::close_descriptor(fd_); }

#ifdef __linux__
SharedMemory make_shared_memory(size_t bytes) {
  const int fd = test::open_memory();
  test::write_at(fd, 0, std::vector<uint8_t>(bytes));
  void* host = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (host == MAP_FAILED) tools::refuse("mmap failed");
  return {fd, static_cast<uint8_t*>(host)};
}

uint8_t* make_shared_pages(size_t bytes) {
  void* host = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (host == MAP_FAILED) tools::refuse("mmap failed");
  return static_cast<uint8_t*>(host);
}

Fence::Fence() : fd_(eventfd(0, 0)) {
  if (fd_ < 0) tools::refuse("eventfd failed");
}

void Fence::signal() const { eventfd_write(fd_, 1); }

bool Fence::has_signalled() const {
  pollfd wanted{fd_, POLLIN, 0};
  const int ready = poll(&wanted, 1, 0);
  return ready == 1 && (wanted.revents & POLLIN) != 0;
}
#else
SharedMemory make_shared_memory(size_t /*bytes*/) { tools::refuse("only Linux has memfds"); }
uint8_t* make_shared_pages(size_t /*bytes*/) { tools::refuse("only Linux has MAP_SHARED"); }
Fence::Fence() : fd_(-1) { tools::refuse("only Linux has fences"); }
void Fence::signal() const {}
bool Fence::has_signalled() const { return false; }
#endif

}  // namespace zcopy::model
