// Routes that give kernels a pointer and no cl_mem: the three kinds of SVM, and Intel's USM.
#include <thread>

#include "memory/route.hpp"
#include "memory/svm.hpp"
#include "opencl/extensions.hpp"

namespace zcopy::core {
namespace {

using SetArgument = cl_int (*)(cl_kernel, cl_uint, const void*);

// Host and device see the same bytes at every synchronisation point, so a hand-over is only a wait.
class PointerMemory : public Memory {
 public:
  PointerMemory(std::shared_ptr<void> block, SetArgument set_argument)
      : block_(std::move(block)), set_argument_(set_argument) {}

  cl_mem mem() const override { return nullptr; }
  void set_pointer_argument(cl_kernel kernel, cl_uint index, size_t offset) const override {
    check(set_argument_(kernel, index, host() + offset), "setting a kernel's pointer argument");
  }

  std::byte* host() const override { return static_cast<std::byte*>(block_.get()); }
  void* map(Enqueue /*to*/, Range range, zcopy_access /*host_access*/) override {
    return host() + range.offset;
  }
  void unmap(Enqueue /*to*/, void* /*mapped*/, Range /*range*/,
             zcopy_access /*host_access*/) override {}

  // Freeing waits for nothing and is not allowed in a driver's callback, so a thread does both.
  void when_unused(const LastUses& last_uses, std::function<void()> then) override {
    std::thread([block = block_, uses = last_uses(), then = std::move(then)]() mutable {
      for (const Event& use : uses) {
        cl_event event = use.get();
        clWaitForEvents(1, &event);
      }
      uses.clear();
      block.reset();
      ignoring_failure(then);
    }).detach();
  }

 private:
  std::shared_ptr<void> block_;
  SetArgument set_argument_;
};

class CoarseMemory final : public PointerMemory {
 public:
  using PointerMemory::PointerMemory;

  void* map(Enqueue to, Range range, zcopy_access host_access) override {
    static const auto enqueue = ZCOPY_NEWER_FUNCTION(clEnqueueSVMMap);
    check(enqueue(to.queue.get(), CL_FALSE, map_flags(host_access), host() + range.offset,
                  range.bytes, 0, nullptr, to.event()),
          "clEnqueueSVMMap");
    return host() + range.offset;
  }

  void unmap(Enqueue to, void* mapped, Range /*range*/, zcopy_access /*host_access*/) override {
    static const auto enqueue = ZCOPY_NEWER_FUNCTION(clEnqueueSVMUnmap);
    check(enqueue(to.queue.get(), mapped, 0, nullptr, to.event()), "clEnqueueSVMUnmap");
  }
};

template <class Kind, cl_svm_mem_flags kFlags>
std::unique_ptr<Memory> create_svm(const Site& site, const Request& request,
                                   zcopy_placement /*placement*/) {
  return std::make_unique<Kind>(allocate_svm(site.context, kFlags, request.bytes),
                                ZCOPY_NEWER_FUNCTION(clSetKernelArgSVMPointer));
}

std::unique_ptr<Memory> create_system(const Site& /*site*/, const Request& request,
                                      zcopy_placement /*placement*/) {
  return std::make_unique<PointerMemory>(std::shared_ptr<void>(request.host, [](void*) {}),
                                         ZCOPY_NEWER_FUNCTION(clSetKernelArgSVMPointer));
}

std::unique_ptr<Memory> create_usm(const Site& site, const Request& request,
                                   zcopy_placement /*placement*/) {
  const Device& device = site.device;
  const auto set_argument = device.required_function<SetArgument>("clSetKernelArgMemPointerINTEL");
  const auto free = [context = Context::retain(site.context),
                     function = device.required_function<clMemFreeINTEL_fn>("clMemFreeINTEL")](
                        void* block) { function(context.get(), block); };
  void* block = checked("clHostMemAllocINTEL",
                        device.required_function<clHostMemAllocINTEL_fn>("clHostMemAllocINTEL"),
                        site.context, nullptr, request.bytes, 0U);
  return std::make_unique<PointerMemory>(std::shared_ptr<void>(block, free), set_argument);
}

unsigned usm_sources(const Device& device) {
  cl_bitfield capabilities = 0;
  if (device.has_extension("cl_intel_unified_shared_memory")) {
    clGetDeviceInfo(device.id, CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL, sizeof capabilities,
                    &capabilities, nullptr);
  }
  return capabilities != 0 ? kNew : 0U;
}

template <cl_device_svm_capabilities kCapability, unsigned kSources>
unsigned svm_sources(const Device& device) {
  return (device.svm & kCapability) != 0 ? kSources : 0;
}

Verdict judge_coherent(const Site& site, const Request& request) {
  return in_place_if_aligned(site, request,
                             "the host and the device share these addresses, with no maps");
}

}  // namespace

constinit const Route kSvmCoarseRoute{
    ZCOPY_ROUTE_SVM_COARSE, svm_sources<CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, kNew>,
    [](const Site& site, const Request&) { return measured_allocation(site, kSvmCoarseRoute); },
    create_svm<CoarseMemory, 0>, false};

constinit const Route kSvmFineRoute{
    ZCOPY_ROUTE_SVM_FINE, svm_sources<CL_DEVICE_SVM_FINE_GRAIN_BUFFER, kNew>, judge_coherent,
    create_svm<PointerMemory, CL_MEM_SVM_FINE_GRAIN_BUFFER>, false};

constinit const Route kSvmSystemRoute{
    ZCOPY_ROUTE_SVM_SYSTEM, svm_sources<CL_DEVICE_SVM_FINE_GRAIN_SYSTEM, kNew | kHostMemory>,
    judge_coherent, create_system, true};

constinit const Route kIntelUsmRoute{ZCOPY_ROUTE_INTEL_USM, usm_sources, judge_coherent, create_usm,
                                     false};

}  // namespace zcopy::core
