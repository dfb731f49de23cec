// Host memory from CUDA's driver API. NVIDIA's OpenCL imports it by descriptor, and can then work
// on it in place. libcuda is loaded at run time.
#pragma once

#include <memory>
#include <optional>

#include "base/range.hpp"

namespace zcopy::core {

// CUDA's unit is 2 MiB, so a smaller block would waste too much.
constexpr size_t kSmallestCudaBlock = size_t{512} << 10;

struct CudaBlock {
  std::byte* first = nullptr;
  size_t bytes = 0;  // As they were asked for.
  size_t all_bytes = 0;
  int fd = -1;
};

// Blocks can be allocated for as long as one of these lives.
std::shared_ptr<void> offer_cuda_blocks();

// Null if blocks are not on offer, or if this one cannot be had.
std::byte* allocate_cuda_block(size_t bytes);
// The block that starts there.
std::optional<CudaBlock> cuda_block_at(const void* address);
void free_cuda_block(void* address);

}  // namespace zcopy::core
