#include "memory/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "memory/host_block.hpp"
#include "opencl/error.hpp"

namespace zcopy::core {
namespace {

std::string system_message() { return std::generic_category().message(errno); }

std::shared_ptr<void> own_mapping(void* address, size_t bytes, size_t skipped) {
  if (address == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(address) + skipped,
          [address, bytes](void*) { munmap(address, bytes); }};
}

}  // namespace

Descriptor Descriptor::open_for_reading(const char* path) {
  Descriptor file(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (file.fd_ < 0 || fstat(file.fd_, &status) != 0) {
    fail(ZCOPY_ERROR_FILE, "'", path, "' cannot be opened (", system_message(),
         "); check the path");
  }
  if (!S_ISREG(status.st_mode))
    fail(ZCOPY_ERROR_FILE, "'", path, "' is not a regular file; name one");
  return file;
}

Descriptor Descriptor::duplicate(int fd) {
  Descriptor copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (copy.fd_ < 0) {
    fail(ZCOPY_ERROR_FILE, "descriptor ", fd, " cannot be used (", system_message(),
         "); pass an open one");
  }
  return copy;
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

bool Descriptor::is_writable() const { return (fcntl(fd_, F_GETFL) & O_ACCMODE) == O_RDWR; }

uint64_t Descriptor::size() const {
  struct stat status {};
  if (fstat(fd_, &status) == 0 && status.st_size > 0) return static_cast<uint64_t>(status.st_size);
  // Older kernels tell a dma-buf's size only this way.
  const off_t end = lseek(fd_, 0, SEEK_END);
  if (end < 0)
    fail(ZCOPY_ERROR_FILE, "the descriptor has no size (", system_message(),
         "); pass a dma-buf or a file");
  return static_cast<uint64_t>(end);
}

std::shared_ptr<void> Descriptor::map(uint64_t offset, size_t bytes, bool writable) const {
  const auto skipped = static_cast<size_t>(offset % page_size());
  const int protection = writable ? PROT_READ | PROT_WRITE : PROT_READ;
  return own_mapping(mmap(nullptr, skipped + bytes, protection, MAP_SHARED, fd_,
                          static_cast<off_t>(offset - skipped)),
                     skipped + bytes, skipped);
}

std::shared_ptr<void> reserve_addresses(size_t bytes) {
  auto reserved =
      own_mapping(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), bytes, 0);
  if (!reserved) throw std::bad_alloc();
  return reserved;
}

}  // namespace zcopy::core
