#include "stream/pool.hpp"

#include <algorithm>
#include <bit>
#include <future>

#include "buffer/open.hpp"
#include "buffer/requests.hpp"
#include "buffer/views.hpp"
#include "opencl/later.hpp"

namespace zcopy::core {

std::shared_ptr<Pool> Pool::create(const std::shared_ptr<Workspace>& workspace, size_t limit,
                                   const zcopy_buffer_options& options) {
  // Bad options are refused now, and not at the first block.
  policy_for(*workspace, options);
  auto pool = std::make_shared<Pool>(workspace, limit, options);
  workspace->spare_memory().add(pool);
  return pool;
}

Pool::Pool(std::shared_ptr<Workspace> workspace, size_t limit, const zcopy_buffer_options& options)
    : workspace_(std::move(workspace)),
      limit_(limit != 0 ? limit : SIZE_MAX),
      device_bytes_(static_cast<size_t>(std::min<cl_ulong>(
          SIZE_MAX,
          info<cl_ulong>(clGetDeviceInfo, workspace_->device().id, CL_DEVICE_GLOBAL_MEM_SIZE)))),
      options_(options) {}

std::shared_ptr<Buffer> Pool::allocate(const std::shared_ptr<Queue>& queue, size_t bytes) {
  workspace_->device().check_size(bytes);
  // Four sizes to each doubling, so that blocks are reused and waste at most a quarter. Drivers
  // round smaller steps than 256 bytes up anyway.
  const size_t rounded =
      round_up(std::max<size_t>(bytes, 1), std::max<size_t>(256, std::bit_floor(bytes) / 4));
  const size_t block_bytes =
      std::max(bytes, std::min({rounded, limit_, workspace_->device().max_allocation}));
  const std::shared_ptr<Buffer> block = find_or_make(*queue, block_bytes);
  try {
    block->hand_to(queue);
    std::shared_ptr<Buffer> view = make_prefix(block, bytes);
    view->after_release([pool = shared_from_this(), block] {
      // A block that has been bound, or is mapped through a view, is still the host's.
      pool->give_back(block, !block->is_bound() && block->storage().ownership().maps == 0);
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
    // Some drivers find out only at a block's first use that there is no room for it.
    trim_and_wait(device_bytes_);
    return open_buffer(workspace_,
                       allocate_request(*workspace_, block_bytes, ZCOPY_READ_WRITE, options_));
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

Buffer::Ptr Pool::remove_largest(size_t keep_bytes) {
  const std::scoped_lock lock(mutex_);
  if (free_.empty() || usage_.bytes_held <= keep_bytes) return nullptr;
  const auto largest = free_.extract(std::prev(free_.end()));
  usage_.bytes_held -= largest.key().first;
  return largest.mapped();
}

void Pool::trim(size_t keep_bytes) {
  while (const Buffer::Ptr block = remove_largest(keep_bytes)) block->release();
}

bool Pool::trim_and_wait(size_t keep_bytes) {
  Buffer::Ptr block = remove_largest(keep_bytes);
  if (!block) return false;
  const auto destroyed = std::make_shared<std::promise<void>>();
  auto until_destroyed = std::make_shared<Finally>([destroyed] { destroyed->set_value(); });
  for (; block; block = remove_largest(keep_bytes)) {
    if (cl_mem mem = block->allocation().mem) keep_until_destroyed(mem, until_destroyed);
    block->release(Release::Need::kMemory);
  }
  until_destroyed.reset();
  // A driver destroys a cl_mem a moment after its last command, or never if the user retains it.
  destroyed->get_future().wait_for(std::chrono::seconds(2));
  return true;
}

zcopy_pool_usage Pool::usage() {
  const std::scoped_lock lock(mutex_);
  return usage_;
}

}  // namespace zcopy::core
