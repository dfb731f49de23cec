// Blocks that are reused in stream order. A block remembers the queue that last had it, and handing
// it to another queue orders the two, so neither allocating nor freeing waits while there is
// memory.
#pragma once

#include <zcopy/stream.h>

#include <map>

#include "buffer/buffer.hpp"

namespace zcopy::core {

class Pool final : public SpareMemory::Keeper, public std::enable_shared_from_this<Pool> {
 public:
  static std::shared_ptr<Pool> create(const std::shared_ptr<Workspace>& workspace, size_t limit,
                                      const zcopy_buffer_options& options);
  Pool(std::shared_ptr<Workspace> workspace, size_t limit, const zcopy_buffer_options& options);
  Pool(const Pool&) = delete;
  ~Pool() override {
    logging_failure("releasing a pool", [&] { trim(0); });
  }

  std::shared_ptr<Buffer> allocate(const std::shared_ptr<Queue>& queue, size_t bytes);
  void trim(size_t keep_bytes);
  bool free_spare_memory() override { return trim_and_wait(0); }
  zcopy_pool_usage usage();

 private:
  std::shared_ptr<Buffer> find_or_make(const Queue& queue, size_t block_bytes);
  // Null if the pool holds no more than that, or has no free block.
  Buffer::Ptr remove_largest(size_t keep_bytes);
  // Blocks until the memory can be allocated again. False if it released nothing.
  bool trim_and_wait(size_t keep_bytes);
  void give_back(const std::shared_ptr<Buffer>& block, bool reusable);

  std::shared_ptr<Workspace> workspace_;
  size_t limit_;
  size_t device_bytes_;
  zcopy_buffer_options options_;

  Mutex<Rank::kTable> mutex_;
  // By size, and then by the address of the queue that last had the block.
  std::multimap<std::pair<size_t, size_t>, Buffer::Ptr> free_;
  zcopy_pool_usage usage_{};
};

}  // namespace zcopy::core
