#include "memory/pinned.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <list>
#include <span>

#include "base/thread.hpp"
#include "opencl/memory.hpp"

namespace zcopy::core {

constexpr size_t kSmallestBlock = size_t{64} << 10;

// Takes parts of `from` until none is left. It fills one half of `pinned` while the other is sent.
static void upload_through_halves(const Queue& queue, std::span<std::byte> pinned, cl_mem to,
                                  std::span<const std::byte> from, std::atomic<size_t>& next_offset,
                                  bool unloads) {
  // Each unloading interrupts the other threads, so it takes much at once.
  constexpr size_t kUnloadedBytes = size_t{16} << 20;
  const size_t half_bytes = pinned.size() / 2;
  std::array<Event, 2> sent;
  for (size_t half = 0;; half = 1 - half) {
    const size_t offset = next_offset.fetch_add(half_bytes);
    if (offset >= from.size()) return;
    const size_t bytes = std::min(half_bytes, from.size() - offset);
    if (sent[half]) queue.wait(sent[half].get());
    std::byte* host = pinned.data() + half * half_bytes;
    std::memcpy(host, from.data() + offset, bytes);
    enqueue_copy(queue, {to, offset}, {.host = host}, bytes, 1, sent[half].out());
    queue.flush();
    if (unloads && offset % kUnloadedBytes == 0 && offset >= 2 * kUnloadedBytes)
      unload_file_pages({address_of(from.data()) + offset - 2 * kUnloadedBytes, kUnloadedBytes});
  }
}

void PinnedPool::GiveBack::operator()(Block* block) const noexcept {
  const std::scoped_lock lock(pool->mutex_);
  pool->free_.push_back(block);
}

PinnedPool::~PinnedPool() {
  for (const auto& block : blocks_) {
    logging_failure("waiting for a pinned block", [&] { block->wait(*queue_); });
    clEnqueueUnmapMemObject(queue_->get(), block->mem.get(), block->host, 0, nullptr, nullptr);
  }
  if (queue_) clFinish(queue_->get());
}

// Small blocks get a quarter of the budget, so that a pipeline always finds whole ones.
PinnedPool::Block* PinnedPool::add_block(size_t bytes) {
  const size_t small = bytes < kBlockBytes ? bytes : 0;
  if (bytes_ + bytes > budget_ || bytes_in_small_blocks_ + small > budget_ / 4) return nullptr;
  Block* added = nullptr;
  logging_failure("pinning memory", [&] {
    if (!queue_) queue_ = Queue::make_private(context_, device_);
    blocks_.reserve(blocks_.size() + 1);
    free_.reserve(blocks_.size() + 1);
    // A mapped CL_MEM_ALLOC_HOST_PTR buffer is OpenCL's way to pin. No command ever uses it.
    auto block = std::make_unique<Block>();
    block->bytes = bytes;
    block->mem = create_buffer(context_, CL_MEM_ALLOC_HOST_PTR, bytes);
    block->host = static_cast<std::byte*>(
        checked("clEnqueueMapBuffer", clEnqueueMapBuffer, queue_->get(), block->mem.get(), CL_TRUE,
                CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr, nullptr));
    added = blocks_.emplace_back(std::move(block)).get();
    bytes_ += bytes;
    bytes_in_small_blocks_ += small;
    counters_.bytes_pinned += bytes;
  });
  return added;
}

PinnedPool::Lease PinnedPool::lease(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  // A new small block costs less than waiting in every run for one that an upload still reads.
  auto found = std::ranges::find_if(free_, [&](const Block* block) {
    return block->bytes == bytes && (bytes == kBlockBytes || block->is_idle());
  });
  if (found == free_.end()) {
    if (Block* block = add_block(bytes)) return {block, {this}};
    found = std::ranges::find_if(free_, [&](const Block* block) { return block->bytes >= bytes; });
  }
  if (found == free_.end()) {
    if (Block* block = bytes < kBlockBytes ? add_block(kBlockBytes) : nullptr)
      return {block, {this}};
    counters_.pinning_fallbacks += 1;
    return {nullptr, {this}};
  }
  Lease block(*found, {this});
  free_.erase(found);
  return block;
}

PinnedPool::Lease PinnedPool::lease_to_keep(size_t bytes) {
  constexpr size_t kLargestKept = size_t{1} << 20;
  if (bytes > kLargestKept) return {nullptr, {this}};
  bytes = std::bit_ceil(std::max(bytes, kSmallestBlock));
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(free_, bytes, &Block::bytes);
  if (found == free_.end()) return {add_block(bytes), {this}};
  Lease block(*found, {this});
  free_.erase(found);
  return block;
}

// The host's copy of one part overlaps the transfer of another, but each part costs a command.
PinnedPool::Ring PinnedPool::ring_for(size_t bytes) {
  constexpr size_t kSmallestPart = size_t{256} << 10;
  Ring ring;
  const size_t parts = std::clamp<size_t>(bytes / kSmallestPart, 1, ring.blocks.size());
  ring.step = std::min(round_up((bytes + parts - 1) / parts, 4096), kBlockBytes);
  const size_t block_bytes = std::bit_ceil(std::max(ring.step, kSmallestBlock));
  const size_t wanted = std::min(parts, std::max<size_t>(1, budget_ / block_bytes));
  for (; ring.count < wanted; ++ring.count) {
    ring.blocks[ring.count] = lease(block_bytes);
    if (!ring.blocks[ring.count]) break;
  }
  return ring;
}

bool PinnedPool::upload(const Queue& queue, cl_mem to, const std::byte* from, size_t bytes) {
  const ParallelCopies copies(copy_threads, bytes);
  const Ring ring = ring_for(bytes);
  if (ring.count == 0) return false;
  for (size_t offset = 0; offset < bytes; offset += ring.step) {
    const size_t part = std::min(ring.step, bytes - offset);
    ring.at(offset).upload(queue, {to, offset}, from + offset, part, copies);
    queue.flush();
  }
  return true;
}

// Threads that share each copy wait for one another's page faults, so here each has pinned memory
// of its own. More of that makes fewer commands, but pinning a block takes as long as sending 64
// MiB.
bool PinnedPool::upload_once(const Queue& queue, cl_mem to, const std::byte* from, size_t bytes,
                             bool unloads) {
  constexpr size_t kBytesToRepayBlock = size_t{64} << 20;
  constexpr size_t kMostThreadsInBlock = 4;
  const size_t most_blocks = std::min(copy_threads, budget_ / kBlockBytes);
  const size_t wanted = std::min(std::max<size_t>(bytes / kBytesToRepayBlock, 1), most_blocks);
  std::vector<Lease> blocks;
  while (blocks.size() < wanted) {
    Lease block = lease();
    if (!block) break;
    block->wait(queue);
    blocks.push_back(std::move(block));
  }
  if (blocks.empty()) return false;
  const size_t threads_in_block =
      std::bit_floor(std::min(copy_threads / blocks.size(), kMostThreadsInBlock));
  const size_t threads = blocks.size() * threads_in_block;
  const size_t bytes_of_thread = kBlockBytes / threads_in_block;

  std::atomic<size_t> next_offset{0};
  std::vector<std::exception_ptr> failures(threads);
  const auto work = [&](size_t index) noexcept {
    try {
      std::byte* block = blocks[index / threads_in_block]->host;
      upload_through_halves(queue,
                            {block + index % threads_in_block * bytes_of_thread, bytes_of_thread},
                            to, {from, bytes}, next_offset, unloads);
    } catch (...) {
      failures[index] = std::current_exception();
    }
  };
  std::list<Thread> helpers;
  for (size_t index = 1; index < threads; ++index) {
    logging_failure("starting a thread for copies",
                    [&] { helpers.emplace_back([&work, index] { work(index); }); });
  }
  work(0);
  for (Thread& helper : helpers) helper.join();
  // No block may go back while a transfer reads it.
  queue.finish();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return true;
}

bool PinnedPool::download(const Queue& queue, std::byte* to, cl_mem from, size_t bytes) {
  const ParallelCopies copies(copy_threads, bytes);
  const Ring ring = ring_for(bytes);
  if (ring.count == 0) return false;
  const auto part_at = [&](size_t offset) { return std::min(ring.step, bytes - offset); };
  // Each block is filled one turn of the ring before it is emptied.
  const size_t turn = ring.count * ring.step;
  for (size_t offset = 0; offset < bytes + turn; offset += ring.step) {
    Block& block = ring.at(offset);
    block.wait(queue);
    if (offset >= turn) block.copy_out(queue, to + (offset - turn), part_at(offset - turn), copies);
    if (offset >= bytes) continue;
    block.download(queue, {from, offset}, part_at(offset));
    queue.flush();
  }
  return true;
}

}  // namespace zcopy::core
