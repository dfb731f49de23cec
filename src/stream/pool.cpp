#include "stream/pool.hpp"

#include <algorithm>
#include <bit>

#include "buffer/requests.hpp"

namespace zcopy::core {

Pool::Pool(std::shared_ptr<Workspace> workspace, size_t limit, const zcopy_buffer_options& options)
    : workspace_(std::move(workspace)), limit_(limit != 0 ? limit : SIZE_MAX), options_(options) {
  options_.release_callback = nullptr;
  allocate_request(*workspace_, 0, ZCOPY_READ_WRITE, options_);
}

std::shared_ptr<Buffer> Pool::allocate(const std::shared_ptr<Queue>& queue, size_t bytes) {
  workspace_->device().check_size(bytes);
  // Four sizes to each doubling.
  const size_t rounded =
      round_up(std::max<size_t>(bytes, 1), std::max<size_t>(256, std::bit_floor(bytes) / 4));
  const size_t block_bytes =
      std::max(bytes, std::min({rounded, limit_, workspace_->device().max_allocation}));
  const std::shared_ptr<Buffer> block = find_or_make(*queue, block_bytes);
  try {
    block->hand_to(queue);
    std::shared_ptr<Buffer> view = Buffer::front(block, bytes);
    view->after_release([pool = shared_from_this(), block] {
      // A block that has been bound, or is mapped through a view, is still the host's.
      pool->give_back(block, !block->is_bound() && block->storage().state().maps == 0);
    });
    return view;
  } catch (...) {
    give_back(block, true);
    throw;
  }
}

std::shared_ptr<Buffer> Pool::find_or_make(const Queue& queue, size_t block_bytes) {
  std::unique_lock lock(mutex_);
  auto found = free_.find({block_bytes, address_of(&queue)});
  if (found == free_.end()) found = free_.lower_bound({block_bytes, 0});
  if (found != free_.end() && found->first.first == block_bytes) {
    usage_.bytes_in_use += block_bytes;
    ++usage_.allocations;
    ++usage_.reuses;
    return std::move(free_.extract(found).mapped());
  }
  while (block_bytes > limit_ - usage_.bytes_held) {
    if (block_bytes > limit_ - usage_.bytes_in_use) {
      fail(ZCOPY_ERROR_OUT_OF_MEMORY, "the pool has ", usage_.bytes_in_use, " bytes in use, and ",
           block_bytes, " more would pass its limit of ", limit_,
           "; free buffers, or raise limit_bytes");
    }
    lock.unlock();
    trim(limit_ - block_bytes);
    lock.lock();
  }
  usage_.bytes_in_use += block_bytes;
  usage_.bytes_held += block_bytes;
  usage_.peak_bytes_held = std::max(usage_.peak_bytes_held, usage_.bytes_held);
  ++usage_.allocations;
  lock.unlock();
  try {
    return Buffer::open(workspace_,
                        allocate_request(*workspace_, block_bytes, ZCOPY_READ_WRITE, options_),
                        options_);
  } catch (...) {
    lock.lock();
    usage_.bytes_in_use -= block_bytes;
    usage_.bytes_held -= block_bytes;
    --usage_.allocations;
    throw;
  }
}

void Pool::give_back(const std::shared_ptr<Buffer>& block, bool reusable) {
  const size_t last_queue = address_of(block->queue().get());
  std::unique_lock lock(mutex_);
  usage_.bytes_in_use -= block->size();
  if (reusable) {
    free_.emplace(std::pair(block->size(), last_queue), block);
    return;
  }
  usage_.bytes_held -= block->size();
  lock.unlock();
  block->release();
}

void Pool::trim(size_t keep_bytes) {
  for (std::unique_lock lock(mutex_); !free_.empty() && usage_.bytes_held > keep_bytes;
       lock.lock()) {
    const auto largest = free_.extract(std::prev(free_.end()));
    usage_.bytes_held -= largest.key().first;
    lock.unlock();
    largest.mapped()->release();
  }
}

zcopy_pool_usage Pool::usage() {
  const std::scoped_lock lock(mutex_);
  return usage_;
}

}  // namespace zcopy::core
