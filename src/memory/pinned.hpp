// A workspace's pinned host memory, through which ordinary memory reaches the device at full speed.
#pragma once

#include "base/parallel_copy.hpp"
#include "opencl/queue.hpp"

namespace zcopy::core {

class PinnedPool {
 public:
  static constexpr size_t kBlockBytes = size_t{4} << 20;

  struct Block {
    Mem mem;
    std::byte* host;
    Event last_use;
  };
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

  // Null, and counted as a fallback, if the budget is spent or the driver refuses. It never waits:
  // call wait_until_free() before touching the block.
  Lease lease();
  static void wait_until_free(const Queue& queue, Block& block);

  // These move `bytes` between the start of a cl_mem and ordinary memory, through a few blocks in
  // turn. They return false, having done nothing, if no block can be had. The download blocks; the
  // upload blocks only for a block's earlier use.
  bool upload(const Queue& queue, cl_mem to, const std::byte* from, size_t bytes);
  bool download(const Queue& queue, std::byte* to, cl_mem from, size_t bytes);

  const size_t copy_threads;  // For copies into and out of the blocks.

 private:
  std::vector<Lease> lease_for(size_t bytes);

  cl_context context_;
  cl_device_id device_;
  size_t budget_;
  Counters& counters_;

  Mutex<Rank::kTable> mutex_;
  std::shared_ptr<Queue> queue_;  // For mapping blocks, which must not wait for anybody's kernels.
  std::vector<std::unique_ptr<Block>> blocks_;
  std::vector<Block*> free_;
};

}  // namespace zcopy::core
