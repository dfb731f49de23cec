#include "memory/host_memory.hpp"

namespace zcopy::core {
namespace {

// Read and write commands serve every placement: the specification allows them on a buffer's own
// host pointer while nothing has it mapped.
class FixedMemory final : public Memory {
 public:
  FixedMemory(const Device& device, Mem mem, const Request& request, zcopy_placement placement,
              Pinned pinned)
      : Memory(std::move(mem), {.host = request.host, .copies_on_request = true}),
        device_writes_(writes(request.device_access)),
        in_place_(placement == ZCOPY_IN_PLACE),
        self_copy_is_free_(in_place_ && device.has(Quirk::kFreeSelfCopy)),
        // A mirroring driver's map would download bytes that the device cannot have changed, into
        // memory that may be read-only.
        driver_maps_(in_place_ ||
                     (placement == ZCOPY_MIRRORED && device_writes_ &&
                      !device.has(Quirk::kTouchingMaps) && !device.has(Quirk::kStaleMapRecords))),
        ends_with_read_(device.is_cpu && request.scratch() != nullptr),
        pinned_(pinned),
        layouts_(in_place_ ? Layouts() : request.layouts),
        descriptor_(request.is(kDescriptor) ? request.as<DescriptorMemory>()->mapped : nullptr) {}

  // To a dma-buf, the driver's use of its mapping is use by the CPU.
  void acquire(Enqueue /*to*/) override {
    if (descriptor_) access_ = descriptor_->cpu_access(device_writes_);
  }
  // Its consumer may look as soon as the run has ended, so what was written must be flushed by
  // then.
  void relinquish(Enqueue to) override {
    const CpuAccess access = std::move(access_);
    if (!access) return;
    if (device_writes_) {
      to.queue.wait();
    } else {
      extend(access, to.queue);
    }
  }

  void* map(Enqueue to, Range range, zcopy_access host_access) override {
    if (driver_maps_) return Memory::map(to, range, host_access);
    if (device_writes_ && keeps_bytes(host_access)) download(to, range);
    return traits.host + range.offset;
  }

  void unmap(Enqueue to, void* mapped, Range range, zcopy_access host_access) override {
    if (driver_maps_) return Memory::unmap(to, mapped, range, host_access);
    if (writes(host_access)) upload(to, range);
  }

  void upload(Enqueue to, Range range) override {
    if (in_place_ && !self_copy_is_free_) return synchronise(to, range, ZCOPY_WRITE);
    if (through_pinned(to, range) && upload_pinned(to.queue, range.bytes)) return;
    if (in_place_) range = {0, range.end()};
    enqueue_copy(to.queue, {mem(), range.offset}, at_host(range), range.bytes, 1, to.event());
  }

  void download(Enqueue to, Range range) override {
    if (in_place_ && !self_copy_is_free_) return synchronise(to, range, ZCOPY_READ);
    if (!layouts_.empty()) return download_rows(to.queue, range);
    if (through_pinned(to, range) && download_pinned(to, range.bytes)) return;
    if (ends_with_read_ && to.has_finished != nullptr && to.queue.can_finish_with_read()) {
      to.queue.finish_with_read(traits.host, mem(), range.end());
      *to.has_finished = true;
      return;
    }
    if (in_place_) range = {0, range.end()};
    enqueue_copy(to.queue, at_host(range), {mem(), range.offset}, range.bytes, 1, to.event());
  }

 private:
  Place at_host(Range range) const { return {.host = traits.host + range.offset}; }

  void download_rows(const Queue& queue, Range range) const {
    for (const Layout& layout : layouts_) {
      layout.clip(range, [&](const Layout& part) {
        enqueue_copy(queue, {nullptr, 0, traits.host + part.offset, part.pitch},
                     {mem(), part.offset, nullptr, part.pitch}, part.row_bytes, part.rows);
      });
    }
  }

  // In place, a command would copy the bytes onto themselves, which crashes on read-only pages.
  void synchronise(Enqueue to, Range range, zcopy_access access) {
    void* mapped = Memory::map({to.queue}, range, writes(access) ? ZCOPY_OVERWRITE : access);
    to.queue.barrier();
    Memory::unmap(to, mapped, range, access);
  }

  bool through_pinned(Enqueue to, Range range) const {
    return pinned_.pool != nullptr && to.may_block && range.offset == 0;
  }

  // An upload may block only when no earlier run is in flight, so no run still uses its own block,
  // and that needs no events.
  bool upload_pinned(const Queue& queue, size_t bytes) const {
    PinnedBlock* block = pinned_.own_block;
    if (block == nullptr) return pinned_.pool->upload(queue, mem(), traits.host, bytes);
    const ParallelCopies copies(pinned_.pool->copy_threads, bytes);
    block->upload(queue, {mem(), 0}, traits.host, bytes, copies, PinnedBlock::kUntracked);
    return true;
  }

  bool download_pinned(Enqueue to, size_t bytes) const {
    PinnedBlock* block = pinned_.own_block;
    if (block == nullptr) return pinned_.pool->download(to.queue, traits.host, mem(), bytes);
    block->wait(to.queue);
    block->download(to.queue, {mem(), 0}, bytes, PinnedBlock::kUntracked);
    // The other threads wake while the device works.
    const ParallelCopies copies(pinned_.pool->copy_threads, bytes);
    to.queue.finish();
    if (to.has_finished != nullptr) *to.has_finished = true;
    block->copy_out(to.queue, traits.host, bytes, copies);
    return true;
  }

  bool device_writes_;
  bool in_place_;
  bool self_copy_is_free_;  // Only from the first byte on, so commands are made to start there.
  bool driver_maps_;
  bool ends_with_read_;  // A run downloads one range of scratch memory, from its first byte.
  Pinned pinned_;
  Layouts layouts_;  // If there are any, only these are downloaded.
  std::shared_ptr<MappedDescriptor> descriptor_;
  CpuAccess access_;
};

}  // namespace

std::unique_ptr<Memory> make_host_memory(const Device& device, Mem mem, const Request& request,
                                         zcopy_placement placement, Pinned pinned) {
  return std::make_unique<FixedMemory>(device, std::move(mem), request, placement, pinned);
}

}  // namespace zcopy::core
