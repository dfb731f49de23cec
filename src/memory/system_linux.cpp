#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <cerrno>

#include "memory/system.hpp"

namespace zcopy::core {

bool sync_dma_buf(int fd, bool starting) {
  dma_buf_sync sync{};
  sync.flags = DMA_BUF_SYNC_RW | (starting ? DMA_BUF_SYNC_START : DMA_BUF_SYNC_END);
  int result = 0;
  do {
    result = ioctl(fd, DMA_BUF_IOCTL_SYNC, &sync);
  } while (result != 0 && (errno == EINTR || errno == EAGAIN));
  return result == 0;
}

void prefer_huge_pages(void* block, size_t bytes) { madvise(block, bytes, MADV_HUGEPAGE); }

}  // namespace zcopy::core
