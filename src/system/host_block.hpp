// Host memory that zcopy allocates, for itself or for its caller.
#pragma once

#include "system/system.hpp"

namespace zcopy::core {

struct FreeBlock {
  void operator()(std::byte* block) const;
};
using HostBlock = std::unique_ptr<std::byte, FreeBlock>;

// Page-aligned and padded to whole pages, so that no other data shares a page or a cache line.
HostBlock allocate_host_block(size_t bytes);

// The padding that follows the range, if it ends where a block's own bytes do.
size_t spare_bytes_after(Range addresses);

}  // namespace zcopy::core
