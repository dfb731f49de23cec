// What zcopy needs of the operating system beyond POSIX. A port supplies one file for these.
#pragma once

#include <cstddef>

namespace zcopy::core {

// Starts or ends the CPU's use of a dma-buf's mapping. False if the descriptor is no dma-buf.
bool sync_dma_buf(int fd, bool starting);

// A hint that a block should get huge pages.
void prefer_huge_pages(void* block, size_t bytes);

}  // namespace zcopy::core
