#include "system/cuda_block.hpp"

#include <algorithm>
#include <atomic>
#include <list>
#include <map>

#include "base/error.hpp"
#include "base/mutex.hpp"
#include "system/system.hpp"

namespace zcopy::core {
namespace cuda {
namespace {

// The layouts and values of cuda.h. A function's result is zero for success.
struct Location {
  int type = 3;  // CU_MEM_LOCATION_TYPE_HOST_NUMA
  int node = 0;
};
struct Properties {
  int type = 1;          // CU_MEM_ALLOCATION_TYPE_PINNED
  int handle_types = 1;  // CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
  Location location;
  void* windows_only = nullptr;
  uint64_t flags = 0;
};
struct Access {
  Location location;
  int flags = 3;  // CU_MEM_ACCESS_FLAGS_PROT_READWRITE
};
constexpr uint64_t kZero = 0;

// Each holds a descriptor, and a process may have as few as 1,024.
constexpr size_t kMostBlocks = 128;

// A new block takes milliseconds, and a loop frees and allocates the same sizes again and again.
constexpr size_t kMostSpares = 8;
constexpr size_t kLargestSpare = size_t{32} << 20;

struct Allocated {
  CudaBlock block;
  // CUDA's mapping is a shared one.
  std::shared_ptr<void> fork_copy;
};

struct Blocks {
  Mutex<Rank::kHandOff> mutex;
  std::map<std::byte*, Allocated> allocated;
  std::list<CudaBlock> spares;   // Freed blocks, the newest first.
  std::atomic<size_t> count{0};  // Of those that are allocated.
  std::atomic<size_t> offers{0};
};

// The arguments must have the very types of the function's parameters.
template <class... Arguments>
bool call(const char* name, Arguments... arguments) {
  static void* const library = [] {
    std::string problem;
    return sizeof(void*) == 8 ? open_library("libcuda.so.1", &problem) : nullptr;
  }();
  const auto function = reinterpret_cast<int (*)(Arguments...)>(find_symbol(library, name));
  return function != nullptr && function(arguments...) == 0;
}

void take_down(const CudaBlock& block) {
  if (block.first != nullptr) {
    const uint64_t address = address_of(block.first);
    call("cuMemUnmap", address, block.all_bytes);
    call("cuMemAddressFree", address, block.all_bytes);
  }
  Descriptor::own(block.fd);
}

std::optional<CudaBlock> create(size_t all_bytes) {
  const Properties properties;
  uint64_t handle = 0;
  if (!call("cuMemCreate", &handle, all_bytes, &properties, kZero)) return std::nullopt;
  CudaBlock block{.all_bytes = all_bytes};
  uint64_t address = 0;
  const Access access;
  const bool is_whole = call("cuMemExportToShareableHandle", static_cast<void*>(&block.fd), handle,
                             properties.handle_types, kZero) &&
                        call("cuMemAddressReserve", &address, all_bytes, size_t{0}, kZero, kZero) &&
                        call("cuMemMap", address, all_bytes, size_t{0}, handle, kZero) &&
                        call("cuMemSetAccess", address, all_bytes, &access, size_t{1});
  // The mapping keeps the memory.
  call("cuMemRelease", handle);
  block.first =
      static_cast<std::byte*>(const_cast<void*>(pointer_to(static_cast<size_t>(address))));
  if (is_whole) return block;
  take_down(block);
  return std::nullopt;
}

std::optional<CudaBlock> take_spare(size_t all_bytes) {
  auto& blocks = immortal<Blocks>();
  const std::scoped_lock lock(blocks.mutex);
  const auto found = std::ranges::find(blocks.spares, all_bytes, &CudaBlock::all_bytes);
  if (found == blocks.spares.end()) return std::nullopt;
  const CudaBlock block = *found;
  blocks.spares.erase(found);
  return block;
}

// With no workspace open, nothing could take a spare.
void trim_spares() {
  auto& blocks = immortal<Blocks>();
  std::list<CudaBlock> surplus;
  {
    const std::scoped_lock lock(blocks.mutex);
    while (blocks.spares.size() > (blocks.offers > 0 ? kMostSpares : 0))
      surplus.splice(surplus.end(), blocks.spares, std::prev(blocks.spares.end()));
  }
  for (const CudaBlock& block : surplus) take_down(block);
}

// A forked child may find the lock taken for good. It has no driver, so it only looks blocks up.
std::unique_lock<Mutex<Rank::kHandOff>> lock_unless_forked() {
  std::unique_lock lock(immortal<Blocks>().mutex, std::defer_lock);
  if (!driver_lost_to_fork()) lock.lock();
  return lock;
}

// In a forked child, the entry of a block that it has freed stays, with no copy.
Allocated* find_allocated(const void* address) {
  auto& allocated = immortal<Blocks>().allocated;
  const auto found = allocated.find(static_cast<std::byte*>(const_cast<void*>(address)));
  return found != allocated.end() && found->second.fork_copy ? &found->second : nullptr;
}

}  // namespace
}  // namespace cuda

std::shared_ptr<void> offer_cuda_blocks() {
  ++immortal<cuda::Blocks>().offers;
  const auto withdraw = [](cuda::Blocks* blocks) {
    --blocks->offers;
    cuda::trim_spares();
  };
  return {&immortal<cuda::Blocks>(), withdraw};
}

std::byte* allocate_cuda_block(size_t bytes) {
  using cuda::call;
  auto& blocks = immortal<cuda::Blocks>();
  const cuda::Properties properties;
  size_t unit = 0;
  if (blocks.offers == 0 || bytes < kSmallestCudaBlock || bytes > SIZE_MAX / 2 ||
      blocks.count >= cuda::kMostBlocks || driver_lost_to_fork() || !call("cuInit", 0U) ||
      !call("cuMemGetAllocationGranularity", &unit, &properties, 0)) {
    return nullptr;
  }
  std::optional<CudaBlock> block = cuda::take_spare(round_up(bytes, unit));
  if (!block) block = cuda::create(round_up(bytes, unit));
  if (!block) return nullptr;
  block->bytes = bytes;
  try {
    cuda::Allocated entry{*block, copy_into_forked_children(block->first, block->all_bytes)};
    const std::scoped_lock lock(blocks.mutex);
    blocks.allocated[block->first] = std::move(entry);
    ++blocks.count;
  } catch (const std::bad_alloc&) {
    cuda::take_down(*block);
    return nullptr;
  }
  return block->first;
}

std::optional<CudaBlock> cuda_block_at(const void* address) {
  if (immortal<cuda::Blocks>().count == 0) return std::nullopt;
  const auto lock = cuda::lock_unless_forked();
  const cuda::Allocated* found = cuda::find_allocated(address);
  return found != nullptr ? std::optional(found->block) : std::nullopt;
}

void free_cuda_block(void* address) {
  if (driver_lost_to_fork()) return cuda::find_allocated(address)->fork_copy.reset();
  auto& blocks = immortal<cuda::Blocks>();
  std::unique_lock lock(blocks.mutex);
  cuda::Allocated freed =
      std::move(blocks.allocated.extract(static_cast<std::byte*>(address)).mapped());
  --blocks.count;
  lock.unlock();
  freed.fork_copy.reset();
  if (freed.block.all_bytes > cuda::kLargestSpare) return cuda::take_down(freed.block);
  lock.lock();
  blocks.spares.push_front(freed.block);
  lock.unlock();
  cuda::trim_spares();
}

}  // namespace zcopy::core
