#include "system/cuda_block.hpp"

#include <atomic>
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

struct Blocks {
  Mutex<Rank::kHandOff> mutex;
  std::map<size_t, CudaBlock> by_address;
  std::atomic<size_t> count{0};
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

void take_down(uint64_t address, const CudaBlock& block) {
  if (address != 0) {
    call("cuMemUnmap", address, block.all_bytes);
    call("cuMemAddressFree", address, block.all_bytes);
  }
  Descriptor::own(block.fd);
}

}  // namespace
}  // namespace cuda

std::shared_ptr<void> offer_cuda_blocks() {
  ++immortal<cuda::Blocks>().offers;
  return {&immortal<cuda::Blocks>(), [](cuda::Blocks* blocks) { --blocks->offers; }};
}

std::byte* allocate_cuda_block(size_t bytes) {
  using cuda::call, cuda::kZero;
  auto& blocks = immortal<cuda::Blocks>();
  const cuda::Properties properties;
  size_t unit = 0;
  if (blocks.offers == 0 || bytes < kSmallestCudaBlock || bytes > SIZE_MAX / 2 ||
      blocks.count >= cuda::kMostBlocks || driver_lost_to_fork() || !call("cuInit", 0U) ||
      !call("cuMemGetAllocationGranularity", &unit, &properties, 0)) {
    return nullptr;
  }
  CudaBlock block{bytes, round_up(bytes, unit), -1};
  uint64_t handle = 0;
  if (!call("cuMemCreate", &handle, block.all_bytes, &properties, kZero)) return nullptr;
  uint64_t address = 0;
  const cuda::Access access;
  const bool is_whole =
      call("cuMemExportToShareableHandle", static_cast<void*>(&block.fd), handle,
           properties.handle_types, kZero) &&
      call("cuMemAddressReserve", &address, block.all_bytes, size_t{0}, kZero, kZero) &&
      call("cuMemMap", address, block.all_bytes, size_t{0}, handle, kZero) &&
      call("cuMemSetAccess", address, block.all_bytes, &access, size_t{1});
  // The mapping keeps the memory.
  call("cuMemRelease", handle);
  std::byte* first = nullptr;
  ignoring_failure([&] {
    if (!is_whole) return;
    const std::scoped_lock lock(blocks.mutex);
    blocks.by_address.emplace(static_cast<size_t>(address), block);
    ++blocks.count;
    first = static_cast<std::byte*>(const_cast<void*>(pointer_to(static_cast<size_t>(address))));
  });
  if (first == nullptr) cuda::take_down(address, block);
  return first;
}

// A forked child may find the lock taken for good, but has no other thread that changes the table.
std::optional<CudaBlock> cuda_block_at(const void* address) {
  auto& blocks = immortal<cuda::Blocks>();
  if (blocks.count == 0) return std::nullopt;
  std::unique_lock lock(blocks.mutex, std::defer_lock);
  if (!driver_lost_to_fork()) lock.lock();
  const auto found = blocks.by_address.find(address_of(address));
  return found != blocks.by_address.end() ? std::optional(found->second) : std::nullopt;
}

void free_cuda_block(void* address) {
  auto& blocks = immortal<cuda::Blocks>();
  std::unique_lock lock(blocks.mutex);
  const CudaBlock block = blocks.by_address.extract(address_of(address)).mapped();
  --blocks.count;
  lock.unlock();
  cuda::take_down(address_of(address), block);
}

}  // namespace zcopy::core
