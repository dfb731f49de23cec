// Blocks of zcopy_host_allocate that came from CUDA, which NVIDIA's kernels use across the bus.
#include "memory/external_memory.hpp"
#include "routes/route.hpp"
#include "system/cuda_block.hpp"

namespace zcopy::core {
namespace cuda_host {

// The host has an address of its own, and so is one of the users from which OpenCL acquires it.
class BlockMemory final : public ExternalMemory {
 public:
  BlockMemory(const Device& device, Mem mem, std::byte* host)
      : ExternalMemory(device, std::move(mem),
                       {.host = host, .copies_on_request = true, .may_stay_mapped = false}) {}

  void acquire(Enqueue to) override { hold(to, true, write_maps_); }
  void relinquish(Enqueue to) override { hold(to, false, write_maps_); }

  // Kernels may go on reading beside a read map, so for that it is released only for a moment.
  void* map(Enqueue to, Range range, zcopy_access host_access) override {
    set_acquired({to.queue}, false);
    hold({to.queue}, is_devices_, write_maps_ + (writes(host_access) ? 1 : 0));
    return traits.host + range.offset;
  }
  void unmap(Enqueue to, void* /*mapped*/, Range /*range*/, zcopy_access host_access) override {
    hold({to.queue}, is_devices_, write_maps_ - (writes(host_access) && write_maps_ > 0 ? 1 : 0));
  }

 private:
  void hold(Enqueue to, bool is_devices, size_t write_maps) {
    set_acquired(to, is_devices && write_maps == 0);
    is_devices_ = is_devices;
    write_maps_ = write_maps;
  }

  bool is_devices_ = false;  // Between acquire() and relinquish().
  size_t write_maps_ = 0;
};

unsigned sources(const Device& device) {
  return device.has(Quirk::kCudaHostMemory) && imports_opaque_fds(device) ? kHostMemory : 0U;
}

Verdict judge(const Site& /*site*/, const Request& request) {
  const auto block = cuda_block_at(request.host);
  if (block && request.bytes <= block->all_bytes)
    return {ZCOPY_IN_PLACE,
            "the driver imports the memory itself, and kernels use it across the bus"};
  return {std::nullopt, concat("only the start of a block of ", kSmallestCudaBlock >> 10,
                               " KiB or more can be in place here, if zcopy_host_allocate gave it "
                               "while a workspace was open")};
}

MemoryPtr create(const Site& site, const Request& request, zcopy_placement /*placement*/) {
  return std::make_unique<BlockMemory>(
      site.device,
      import_descriptor(site.context, kOpaqueFdHandle, cuda_block_at(request.host).value().fd,
                        request.bytes, request.device_access),
      request.host);
}

}  // namespace cuda_host

extern constexpr Route kCudaHost{"cuda-host", cuda_host::sources, cuda_host::judge,
                                 cuda_host::create};

}  // namespace zcopy::core
