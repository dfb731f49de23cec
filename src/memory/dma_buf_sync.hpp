// A mapped dma-buf may be cached, and Linux must be told when the CPU starts and stops using it.
#pragma once

namespace zcopy::core {

// Returns false if the descriptor is not a dma-buf, and so needs no such calls.
bool sync_dma_buf(int fd, bool starting);

}  // namespace zcopy::core
