// cl_khr_external_memory, for dma-bufs and Android hardware buffers.
#include <array>

#include "routes/route.hpp"

namespace zcopy::core {
namespace khr_external {

// Newer than some of the headers that zcopy is built with.
constexpr cl_uint kHardwareBufferHandle = 0x2070;

// Every use by OpenCL, maps included, lies between one acquire and one release.
class ExternalMemory final : public Memory {
 public:
  using Function = clEnqueueAcquireExternalMemObjectsKHR_fn;

  ExternalMemory(Mem mem, Function acquire_function, Function release_function)
      : Memory(std::move(mem), {.may_stay_mapped = false}),
        acquire_(acquire_function),
        release_(release_function) {}

  void acquire(Enqueue to) override { hold(to, true, maps_); }
  void relinquish(Enqueue to) override { hold(to, false, maps_); }

  void* map(Enqueue to, Range range, zcopy_access host_access) override {
    hold({to.queue}, lent_, maps_ + 1);
    try {
      return Memory::map(to, range, host_access);
    } catch (...) {
      ignoring_failure([&] { hold({to.queue}, lent_, maps_ - 1); });
      throw;
    }
  }

  void unmap(Enqueue to, void* mapped, Range range, zcopy_access host_access) override {
    Memory::unmap({to.queue}, mapped, range, host_access);
    hold({to.queue}, lent_, maps_ - 1);
    // The producer may look as soon as the unmap has returned.
    if (!acquired_) to.queue.wait();
  }

 private:
  void hold(Enqueue to, bool lent, size_t maps) {
    const bool wanted = lent || maps > 0;
    if (wanted != acquired_) {
      cl_mem object = mem();
      to.queue.barrier();
      check((wanted ? acquire_ : release_)(to.queue.get(), 1, &object, 0, nullptr, to.event()),
            wanted ? "clEnqueueAcquireExternalMemObjectsKHR"
                   : "clEnqueueReleaseExternalMemObjectsKHR");
      acquired_ = wanted;
    }
    lent_ = lent;
    maps_ = maps;
    to.queue.barrier();
  }

  Function acquire_;
  Function release_;
  bool acquired_ = false;
  bool lent_ = false;
  size_t maps_ = 0;
};

MemoryPtr create(const Site& site, const Request& request, zcopy_placement /*placement*/) {
  const auto acquire =
      site.device.function<ExternalMemory::Function>("clEnqueueAcquireExternalMemObjectsKHR");
  const auto release =
      site.device.function<ExternalMemory::Function>("clEnqueueReleaseExternalMemObjectsKHR");
  const auto import_memory = [&](cl_mem_properties type, cl_mem_properties handle, size_t bytes) {
    const std::array<cl_mem_properties, 3> properties{type, handle, 0};
    return Mem(checked("clCreateBufferWithProperties", clCreateBufferWithProperties, site.context,
                       properties.data(), mem_flags(request.device_access), bytes, nullptr));
  };
  Mem mem;
  if (const auto* buffer = request.as<HardwareBuffer>()) {
    mem = at_least(import_memory(kHardwareBufferHandle, address_of(buffer->handle), 0), request);
  } else {
    // A successful import takes the descriptor.
    Descriptor copy = Descriptor::duplicate(request.as<DescriptorMemory>()->fd());
    mem = import_memory(CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR, copy.get(), request.bytes);
    copy.detach();
  }
  return std::make_unique<ExternalMemory>(std::move(mem), acquire, release);
}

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

Verdict judge(const Site& /*site*/, const Request& /*request*/) {
  return {ZCOPY_IN_PLACE, "the driver imports the memory itself"};
}

}  // namespace khr_external

extern constexpr Route kKhrDmaBuf{"khr-dma-buf", khr_external::dma_bufs, khr_external::judge,
                                  khr_external::create};
extern constexpr Route kKhrHardwareBuffer{"khr-hardware-buffer", khr_external::hardware_buffers,
                                          khr_external::judge, khr_external::create};

}  // namespace zcopy::core
