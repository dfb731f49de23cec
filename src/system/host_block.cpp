#include "system/host_block.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <vector>

#include "base/error.hpp"
#include "base/mutex.hpp"

namespace zcopy::core {
namespace {

// The blocks that have padding, by address, with the bytes that were asked for.
struct PaddedBlocks {
  Mutex<Rank::kHandOff> mutex;
  std::map<size_t, size_t> bytes;
};

// A system with much free memory gives consecutive physical pages to a block that is first written
// in order. Planes that lie a power of two apart then compete for a few cache sets, and a CPU's
// convolution takes 2.7 times as long. Writing the pages in another order prevents that. Smaller
// blocks fit the cache anyway, and larger ones should take no memory until they are used.
void scatter_pages(std::byte* block, size_t bytes) {
  if (bytes < (size_t{1} << 20) || bytes > (size_t{32} << 20)) return;
  std::vector<size_t> pages(bytes / page_size());
  std::iota(pages.begin(), pages.end(), size_t{0});
  std::shuffle(pages.begin(), pages.end(), std::minstd_rand(static_cast<unsigned>(bytes)));
  for (const size_t page : pages) block[page * page_size()] = {};
}

}  // namespace

// A forked child may find the lock taken for good, and has no use for the table.
void FreeBlock::operator()(std::byte* block) const {
  if (auto& blocks = immortal<PaddedBlocks>(); !driver_lost_to_fork()) {
    const std::scoped_lock lock(blocks.mutex);
    blocks.bytes.erase(address_of(block));
  }
  free_pages(block);
}

HostBlock allocate_host_block(size_t bytes) {
  HostBlock block(bytes <= SIZE_MAX / 2
                      ? allocate_pages(round_up(std::max<size_t>(bytes, 1), page_size()))
                      : nullptr);
  if (!block) {
    fail(ZCOPY_ERROR_OUT_OF_MEMORY, "the host cannot allocate ", bytes,
         " bytes; free memory or ask for less");
  }
  scatter_pages(block.get(), bytes);
  if (auto& blocks = immortal<PaddedBlocks>(); bytes % page_size() != 0 && !driver_lost_to_fork()) {
    const std::scoped_lock lock(blocks.mutex);
    blocks.bytes[address_of(block.get())] = bytes;
  }
  return block;
}

size_t spare_bytes_after(Range addresses) {
  auto& blocks = immortal<PaddedBlocks>();
  const std::scoped_lock lock(blocks.mutex);
  auto block = blocks.bytes.upper_bound(addresses.offset);
  if (block == blocks.bytes.begin()) return 0;
  --block;
  return block->first + block->second == addresses.end()
             ? round_up(addresses.end(), page_size()) - addresses.end()
             : 0;
}

}  // namespace zcopy::core
