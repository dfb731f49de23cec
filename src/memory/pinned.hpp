// A workspace's pinned host memory, through which ordinary memory reaches the device at full speed.
#pragma once

#include <array>

#include "memory/pinned_block.hpp"

namespace zcopy::core {

class PinnedPool {
 public:
  static constexpr size_t kBlockBytes = size_t{4} << 20;

  using Block = PinnedBlock;
  struct GiveBack {
    PinnedPool* pool;
    void operator()(Block* block) const noexcept;
  };
  using Lease = std::unique_ptr<Block, GiveBack>;

  PinnedPool(cl_context context, cl_device_id device, size_t budget, size_t threads,
             Counters& counters)
      : copy_threads(threads),
        context_(context),
        device_(device),
        budget_(budget),
        counters_(counters) {}
  PinnedPool(const PinnedPool&) = delete;
  ~PinnedPool();

  // Null, and counted as a fallback, if the budget is spent or the driver refuses. It never waits,
  // so the block may still be in use.
  Lease lease() { return lease(kBlockBytes); }
  // A small block for one user to keep, who then needs no events to know when it is free. Null if
  // there are too many bytes for that, or no room.
  Lease lease_to_keep(size_t bytes);

  // These move `bytes` between the start of a cl_mem and ordinary memory, through a few blocks in
  // turn. They return false, having done nothing, if no block can be had. The download blocks; the
  // upload blocks only for a block's earlier use.
  bool upload(const Queue& queue, cl_mem to, const std::byte* from, size_t bytes);
  bool download(const Queue& queue, std::byte* to, cl_mem from, size_t bytes);
  // An upload of memory whose pages may not be mapped yet, such as a file's. It blocks until the
  // bytes have arrived. With `unloads`, a file's pages leave the process soon after they are read.
  bool upload_once(const Queue& queue, cl_mem to, const std::byte* from, size_t bytes,
                   bool unloads);

  const size_t copy_threads;  // For copies into and out of the blocks.

 private:
  // A transfer's blocks, which it uses in turn, `step` bytes of each.
  struct Ring {
    std::array<Lease, 4> blocks;
    size_t count = 0;
    size_t step = 0;

    Block& at(size_t offset) const { return *blocks[offset / step % count]; }
  };

  Lease lease(size_t bytes);
  Block* add_block(size_t bytes);
  Ring ring_for(size_t bytes);

  cl_context context_;
  cl_device_id device_;
  size_t budget_;
  Counters& counters_;

  Mutex<Rank::kTable> mutex_;
  std::shared_ptr<Queue> queue_;  // For mapping blocks, which must not wait for anybody's kernels.
  std::vector<std::unique_ptr<Block>> blocks_;
  std::vector<Block*> free_;
  size_t bytes_ = 0;
  size_t bytes_in_small_blocks_ = 0;
};

}  // namespace zcopy::core
