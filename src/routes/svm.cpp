// Shared virtual memory: its three kinds as pointers, and fine-grained memory under a cl_mem.
#include "memory/pointer_memory.hpp"
#include "routes/route.hpp"

namespace zcopy::core {
namespace svm {

class CoarseMemory final : public PointerMemory {
 public:
  using PointerMemory::PointerMemory;

  void* map(Enqueue to, Range range, zcopy_access host_access) override {
    check(clEnqueueSVMMap(to.queue.get(), CL_FALSE, map_flags(host_access),
                          traits.host + range.offset, range.bytes, 0, nullptr, to.event()),
          "clEnqueueSVMMap");
    return traits.host + range.offset;
  }

  void unmap(Enqueue to, void* mapped, Range /*range*/, zcopy_access /*host_access*/) override {
    check(clEnqueueSVMUnmap(to.queue.get(), mapped, 0, nullptr, to.event()), "clEnqueueSVMUnmap");
  }
};

// Dropping the result frees it at once, so no command may still use it.
std::shared_ptr<void> allocate(cl_context context, cl_svm_mem_flags flags, size_t bytes) {
  const auto free = [owner = Context::retain(context)](void* block) {
    clSVMFree(owner.get(), block);
  };
  void* block = clSVMAlloc(context, CL_MEM_READ_WRITE | flags, bytes, 0);
  if (block == nullptr) {
    fail(ZCOPY_ERROR_OUT_OF_MEMORY, "clSVMAlloc cannot allocate ", bytes,
         " bytes; release buffers or use smaller ones");
  }
  return {block, free};
}

template <class Kind, cl_svm_mem_flags kFlags>
MemoryPtr create_pointer(const Site& site, const Request& request, zcopy_placement /*placement*/) {
  const auto block =
      request.host != nullptr ? nullptr : allocate(site.context, kFlags, request.bytes);
  auto memory =
      std::make_unique<Kind>(block ? block.get() : request.host, clSetKernelArgSVMPointer);
  memory->keep = block;
  return memory;
}

// In place, the host may use such memory with no map, and kernels still get an ordinary handle.
MemoryPtr create_with_handle(const Site& site, const Request& request, zcopy_placement placement) {
  const auto block = allocate(site.context, CL_MEM_SVM_FINE_GRAIN_BUFFER, request.bytes);
  auto* host = placement == ZCOPY_IN_PLACE ? static_cast<std::byte*>(block.get()) : nullptr;
  auto memory = std::make_unique<Memory>(
      create_buffer(site.context, mem_flags(request.device_access) | CL_MEM_USE_HOST_PTR,
                    request.bytes, block.get()),
      Memory::Traits{.host = host, .coherent = host != nullptr});
  memory->keep = block;
  return memory;
}

template <cl_device_svm_capabilities kCapability, unsigned kSources = kNew>
unsigned sources(const Device& device) {
  return (device.svm & kCapability) != 0 ? kSources : 0;
}

Verdict judge(const Site& site, const Request& request) {
  return in_place_if_aligned(site, request, kCoherent);
}

}  // namespace svm

extern constexpr Route kSvmCoarse{"svm-coarse", svm::sources<CL_DEVICE_SVM_COARSE_GRAIN_BUFFER>,
                                  measured<ZCOPY_ROUTE_SVM_COARSE>,
                                  svm::create_pointer<svm::CoarseMemory, 0>};
extern constexpr Route kSvmFine{"svm-fine", svm::sources<CL_DEVICE_SVM_FINE_GRAIN_BUFFER>,
                                svm::judge,
                                svm::create_pointer<PointerMemory, CL_MEM_SVM_FINE_GRAIN_BUFFER>};
extern constexpr Route kSvmBuffer{"svm-buffer", svm::sources<CL_DEVICE_SVM_FINE_GRAIN_BUFFER>,
                                  measured<ZCOPY_ROUTE_SVM_BUFFER>, svm::create_with_handle};
extern constexpr Route kSvmSystem{"svm-system",
                                  svm::sources<CL_DEVICE_SVM_FINE_GRAIN_SYSTEM, kNew | kHostMemory>,
                                  svm::judge, svm::create_pointer<PointerMemory, 0>, true};

}  // namespace zcopy::core
