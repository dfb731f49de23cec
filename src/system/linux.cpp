#include <fcntl.h>
#include <linux/dma-buf.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <system_error>

#include "base/error.hpp"
#include "system/system.hpp"

namespace zcopy::core {
namespace {

std::atomic<bool> forked{false};

std::string system_message() { return std::generic_category().message(errno); }

std::shared_ptr<void> own_mapping(void* address, size_t bytes, size_t skipped) {
  if (address == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(address) + skipped,
          [address, bytes](void*) { munmap(address, bytes); }};
}

}  // namespace

size_t page_size() {
  static const auto size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

void FreeBlock::operator()(std::byte* block) const { std::free(block); }

HostBlock allocate_host_block(size_t bytes) {
  // Huge pages make pinning cheaper and transfers faster, and waste little from this size on.
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool is_large = bytes >= 2 * kHugePage;
  const size_t padded = round_up(std::max<size_t>(bytes, 1), page_size());
  void* block = nullptr;
  if (bytes > SIZE_MAX / 2 ||
      posix_memalign(&block, is_large ? kHugePage : page_size(), padded) != 0) {
    fail(ZCOPY_ERROR_OUT_OF_MEMORY, "the host cannot allocate ", bytes,
         " bytes; free memory or ask for less");
  }
  if (is_large) madvise(block, padded, MADV_HUGEPAGE);
  return HostBlock(static_cast<std::byte*>(block));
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

bool sync_dma_buf(int fd, bool starting) {
  dma_buf_sync sync{};
  sync.flags = DMA_BUF_SYNC_RW | (starting ? DMA_BUF_SYNC_START : DMA_BUF_SYNC_END);
  while (ioctl(fd, DMA_BUF_IOCTL_SYNC, &sync) != 0) {
    if (errno != EINTR && errno != EAGAIN) return false;
  }
  return true;
}

void note_driver_use() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { forked.store(true, std::memory_order_relaxed); });
}

bool driver_lost_to_fork() noexcept { return forked.load(std::memory_order_relaxed); }

}  // namespace zcopy::core
