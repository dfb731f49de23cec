// cl_khr_external_memory, for dma-bufs, opaque descriptors and Android hardware buffers.
#include "memory/external_memory.hpp"
#include "routes/route.hpp"

namespace zcopy::core {
namespace khr_external {

// Newer than some of the headers that zcopy is built with.
constexpr cl_uint kHardwareBufferHandle = 0x2070;

// The host reaches it through the driver's maps, which are uses by OpenCL too.
class ImportedMemory final : public ExternalMemory {
 public:
  ImportedMemory(const Device& device, Mem mem)
      : ExternalMemory(device, std::move(mem), {.may_stay_mapped = false}) {}

  void acquire(Enqueue to) override { hold(to, true, maps_); }
  void relinquish(Enqueue to) override { hold(to, false, maps_); }

  void* map(Enqueue to, Range range, zcopy_access host_access) override {
    hold({to.queue}, is_devices_, maps_ + 1);
    try {
      return Memory::map(to, range, host_access);
    } catch (...) {
      logging_failure("giving an import back after a failed map",
                      [&] { hold({to.queue}, is_devices_, maps_ - 1); });
      throw;
    }
  }

  void unmap(Enqueue to, void* mapped, Range range, zcopy_access host_access) override {
    Memory::unmap({to.queue}, mapped, range, host_access);
    hold({to.queue}, is_devices_, maps_ - 1);
    // The producer may look as soon as the unmap has returned.
    if (!is_acquired() && !to.is_for_release) to.queue.wait();
  }

 private:
  void hold(Enqueue to, bool is_devices, size_t maps) {
    set_acquired(to, is_devices || maps > 0);
    is_devices_ = is_devices;
    maps_ = maps;
  }

  bool is_devices_ = false;  // Between acquire() and relinquish().
  size_t maps_ = 0;
};

MemoryPtr create(const Site& site, const Request& request, zcopy_placement /*placement*/) {
  Mem mem;
  if (const auto* buffer = request.as<HardwareBuffer>()) {
    mem = at_least(import_handle(site.context, kHardwareBufferHandle, address_of(buffer->handle), 0,
                                 request.device_access),
                   request);
  } else if (const auto* opaque = request.as<OpaqueMemory>()) {
    mem = import_descriptor(site.context, kOpaqueFdHandle, opaque->fd, request.bytes,
                            request.device_access);
  } else {
    mem = import_descriptor(site.context, CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR,
                            request.as<DescriptorMemory>()->fd(), request.bytes,
                            request.device_access);
  }
  return std::make_unique<ImportedMemory>(site.device, std::move(mem));
}

unsigned opaque_fds(const Device& device) { return imports_opaque_fds(device) ? kOpaque : 0U; }

unsigned dma_bufs(const Device& device) {
  return device.imports(CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR, "cl_khr_external_memory_dma_buf")
             ? kDescriptor
             : 0U;
}

unsigned hardware_buffers(const Device& device) {
  return device.imports(kHardwareBufferHandle, "cl_khr_external_memory_android_hardware_buffer")
             ? kHardwareBuffer
             : 0U;
}

Verdict judge(const Site& /*site*/, const Request& request) {
  const auto* buffer = request.as<HardwareBuffer>();
  if (buffer != nullptr && is_picture_in_hardware_buffer(buffer->handle)) {
    return {
        std::nullopt,
        "Khronos' import makes a buffer only of the BLOB format; for a picture, make a frame of "
        "the pointers that AHardwareBuffer_lockPlanes gives"};
  }
  // It may lie in the host's memory, but a map of it was seen to copy.
  if (request.is(kOpaque))
    return {ZCOPY_DEVICE_ONLY,
            "kernels use the exporter's own memory, which moves only when mapped"};
  return {ZCOPY_IN_PLACE, "the driver imports the memory itself"};
}

}  // namespace khr_external

extern constexpr Route kKhrDmaBuf{"khr-dma-buf", khr_external::dma_bufs, khr_external::judge,
                                  khr_external::create};
extern constexpr Route kKhrOpaqueFd{"khr-opaque-fd", khr_external::opaque_fds, khr_external::judge,
                                    khr_external::create};
extern constexpr Route kKhrHardwareBuffer{"khr-hardware-buffer", khr_external::hardware_buffers,
                                          khr_external::judge, khr_external::create};

}  // namespace zcopy::core
