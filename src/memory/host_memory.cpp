#include "memory/host_memory.hpp"

#include "memory/cl_memory.hpp"
#include "memory/system.hpp"

namespace zcopy::core {
namespace {

// Read and write commands serve both back ends: the specification allows them on a buffer's own
// host pointer while nothing has it mapped.
class HostMemory final : public ClMemory {
 public:
  enum class Maps { kDriver, kCommands };

  HostMemory(Mem mem, const Request& request, Maps maps, PinnedPool* pinned = nullptr)
      : ClMemory(std::move(mem)),
        host_(request.host),
        device_writes_(writes(request.device_access)),
        maps_(maps),
        pinned_(pinned),
        dma_buf_(request.source == kDescriptor ? request.external.fd : -1) {}

  // To a dma-buf, the driver's use of its mapping is use by the CPU.
  void acquire(Enqueue /*to*/) override {
    if (dma_buf_ >= 0 && !sync_dma_buf(dma_buf_, true)) dma_buf_ = -1;
  }
  void relinquish(Enqueue to) override {
    if (dma_buf_ < 0) return;
    if (device_writes_) to.queue.wait();
    sync_dma_buf(dma_buf_, false);
  }

  std::byte* host() const override { return host_; }

  void* map(Enqueue to, Range range, zcopy_access host_access) override {
    if (maps_ == Maps::kDriver) return ClMemory::map(to, range, host_access);
    if (device_writes_ && keeps_bytes(host_access)) fetch(to, range);
    return host_ + range.offset;
  }

  void unmap(Enqueue to, void* mapped, Range range, zcopy_access host_access) override {
    if (maps_ == Maps::kDriver) return ClMemory::unmap(to, mapped, range, host_access);
    if (writes(host_access)) publish(to, range);
  }

  bool can_publish() const override { return true; }

  void publish(Enqueue to, Range range) override {
    if (through_pinned(to, range) && pinned_->upload(to.queue, mem(), host_, range.bytes)) return;
    enqueue_write(to.queue, mem(), range.offset, host_ + range.offset, range.bytes, to.event());
  }

  void fetch(Enqueue to, Range range) override {
    if (through_pinned(to, range) && pinned_->download(to.queue, host_, mem(), range.bytes)) return;
    enqueue_read(to.queue, host_ + range.offset, mem(), range.offset, range.bytes, to.event());
  }

 private:
  // Below one block, the driver's own staging is as fast.
  bool through_pinned(Enqueue to, Range range) const {
    return pinned_ != nullptr && to.may_block && range.offset == 0 &&
           range.bytes >= PinnedPool::kBlockBytes;
  }

  std::byte* host_;
  bool device_writes_;
  Maps maps_;
  PinnedPool* pinned_;
  int dma_buf_;
};

}  // namespace

std::unique_ptr<Memory> make_shared_memory(Mem mem, const Request& request,
                                           zcopy_placement placement) {
  // A mirroring driver's map would download bytes that the device cannot have changed, into memory
  // that may be read-only.
  const bool driver_maps = placement == ZCOPY_IN_PLACE || writes(request.device_access);
  return std::make_unique<HostMemory>(
      std::move(mem), request,
      driver_maps ? HostMemory::Maps::kDriver : HostMemory::Maps::kCommands);
}

std::unique_ptr<Memory> make_staged_memory(Mem mem, const Request& request, PinnedPool* pinned) {
  return std::make_unique<HostMemory>(std::move(mem), request, HostMemory::Maps::kCommands, pinned);
}

}  // namespace zcopy::core
