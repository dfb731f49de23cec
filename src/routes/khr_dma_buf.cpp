// cl_khr_external_memory_dma_buf.
#include <array>

#include "routes/route.hpp"

namespace zcopy::core {
namespace {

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
  // A successful import takes the descriptor.
  Descriptor copy = Descriptor::duplicate(request.as<DescriptorMemory>()->fd);
  const std::array<cl_mem_properties, 3> properties{CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR,
                                                    static_cast<cl_mem_properties>(copy.get()), 0};
  Mem mem(checked("clCreateBufferWithProperties",
                  ZCOPY_NEWER_FUNCTION(clCreateBufferWithProperties), site.context,
                  properties.data(), mem_flags(request.device_access), request.bytes, nullptr));
  copy.detach();
  return std::make_unique<ExternalMemory>(std::move(mem), acquire, release);
}

unsigned sources(const Device& device) {
  const bool usable = device.has_extension("cl_khr_external_memory_dma_buf") &&
                      newer_function("clCreateBufferWithProperties") != nullptr;
  return usable ? kDescriptor : 0U;
}

Verdict judge(const Site& /*site*/, const Request& /*request*/) {
  return {ZCOPY_IN_PLACE, "the driver imports the dma-buf itself"};
}

}  // namespace

extern constexpr Route kKhrDmaBuf{"khr-dma-buf", sources, judge, create};

}  // namespace zcopy::core
