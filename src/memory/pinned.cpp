#include "memory/pinned.hpp"

#include <algorithm>

#include "opencl/memory.hpp"

namespace zcopy::core {
namespace {
constexpr size_t kBlocksInTurn = 3;
}

void PinnedPool::GiveBack::operator()(Block* block) const noexcept {
  const std::scoped_lock lock(pool->mutex_);
  pool->free_.push_back(block);
}

PinnedPool::~PinnedPool() {
  for (const auto& block : blocks_) {
    ignoring_failure([&] { wait_until_free(*queue_, *block); });
    clEnqueueUnmapMemObject(queue_->get(), block->mem.get(), block->host, 0, nullptr, nullptr);
  }
  if (queue_) clFinish(queue_->get());
}

PinnedPool::Lease PinnedPool::lease() {
  const std::scoped_lock lock(mutex_);
  if (free_.empty() && (blocks_.size() + 1) * kBlockBytes <= budget_) {
    ignoring_failure([&] {
      if (!queue_) queue_ = Queue::make_private(context_, device_);
      blocks_.reserve(blocks_.size() + 1);
      free_.reserve(blocks_.size() + 1);
      // A mapped CL_MEM_ALLOC_HOST_PTR buffer is OpenCL's way to pin. No command ever uses it.
      auto block = std::make_unique<Block>();
      block->mem = create_buffer(context_, CL_MEM_ALLOC_HOST_PTR, kBlockBytes);
      block->host = static_cast<std::byte*>(
          checked("clEnqueueMapBuffer", clEnqueueMapBuffer, queue_->get(), block->mem.get(),
                  CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, kBlockBytes, 0, nullptr, nullptr));
      free_.push_back(blocks_.emplace_back(std::move(block)).get());
      counters_.bytes_pinned += kBlockBytes;
    });
  }
  if (free_.empty()) {
    counters_.pinning_fallbacks += 1;
    return {nullptr, {this}};
  }
  Lease block(free_.front(), {this});
  free_.erase(free_.begin());
  return block;
}

void PinnedPool::wait_until_free(const Queue& queue, Block& block) {
  if (const Event last_use = std::move(block.last_use)) queue.wait(last_use.get());
}

std::vector<PinnedPool::Lease> PinnedPool::lease_for(size_t bytes) {
  const size_t wanted = std::min({kBlocksInTurn, (bytes + kBlockBytes - 1) / kBlockBytes,
                                  std::max<size_t>(1, budget_ / kBlockBytes)});
  std::vector<Lease> leases;
  while (leases.size() < wanted) {
    Lease block = lease();
    if (!block) break;
    leases.push_back(std::move(block));
  }
  return leases;
}

bool PinnedPool::upload(const Queue& queue, cl_mem to, const std::byte* from, size_t bytes) {
  const std::vector<Lease> ring = lease_for(bytes);
  const ParallelCopies copies(copy_threads);
  for (size_t offset = 0; offset < bytes && !ring.empty(); offset += kBlockBytes) {
    Block& block = *ring[offset / kBlockBytes % ring.size()];
    const size_t part = std::min(kBlockBytes, bytes - offset);
    wait_until_free(queue, block);
    copies.copy(block.host, from + offset, part);
    enqueue_copy(queue, {to, offset}, {.host = block.host}, part, 1, block.last_use.out());
    queue.flush();
  }
  return !ring.empty();
}

bool PinnedPool::download(const Queue& queue, std::byte* to, cl_mem from, size_t bytes) {
  const std::vector<Lease> ring = lease_for(bytes);
  const ParallelCopies copies(copy_threads);
  // Each block is read one turn of the ring before it is emptied.
  const size_t lead = ring.size() * kBlockBytes;
  for (size_t offset = 0; offset < bytes + lead && !ring.empty(); offset += kBlockBytes) {
    Block& block = *ring[offset / kBlockBytes % ring.size()];
    wait_until_free(queue, block);
    if (offset >= lead)
      copies.copy(to + offset - lead, block.host, std::min(kBlockBytes, bytes + lead - offset));
    if (offset >= bytes) continue;
    enqueue_copy(queue, {.host = block.host}, {from, offset}, std::min(kBlockBytes, bytes - offset),
                 1, block.last_use.out());
    queue.flush();
  }
  return !ring.empty();
}

}  // namespace zcopy::core
