// Descriptors and files on Linux and Android.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <system_error>

#include "base/error.hpp"
#include "system/linux/mapping.hpp"

namespace zcopy::core {

static_assert(sizeof(off_t) == 8, "build with _FILE_OFFSET_BITS=64");

static std::string system_message() { return std::generic_category().message(errno); }

std::FILE* open_file(const char* path, const char* mode) {
  return std::fopen(path, concat(mode, "e").c_str());
}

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
  // Intel's driver takes descriptor 0 for none.
  Descriptor copy(fcntl(fd, F_DUPFD_CLOEXEC, 3));
  if (copy.fd_ < 0) {
    fail(ZCOPY_ERROR_FILE, "descriptor ", fd, " cannot be used (", system_message(),
         "); pass an open one");
  }
  return copy;
}

Descriptor Descriptor::in_memory(size_t bytes) {
  // Android's C library has no wrapper before version 11.
  constexpr unsigned kCloseOnExec = 1;
  Descriptor file(static_cast<int>(syscall(SYS_memfd_create, "zcopy", kCloseOnExec)));
  if (file.fd_ < 0 || ftruncate(file.fd_, static_cast<off_t>(bytes)) != 0)
    fail(ZCOPY_ERROR_FILE, "shared memory cannot be made (", system_message(),
         "); close some files");
  return file;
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

// Before Linux 5.3 all dma-bufs had one inode, and no size.
std::optional<FileId> file_id(int fd) {
  struct stat facts {};
  if (fstat(fd, &facts) != 0 || facts.st_size == 0) return std::nullopt;
  return FileId(facts.st_dev, facts.st_ino);
}

}  // namespace zcopy::core
