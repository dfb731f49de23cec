// A cl_mem whose storage is a fine-grained SVM allocation. The host may use such memory with no
// map, so a hand-over enqueues nothing, and kernels still get an ordinary handle.
#include "memory/cl_memory.hpp"
#include "memory/route.hpp"
#include "memory/svm.hpp"

namespace zcopy::core {
namespace {

// A block may be freed only after its cl_mem, and not inside the callback that says so.
struct Orphans {
  std::mutex mutex;
  std::vector<std::shared_ptr<void>> blocks;
};

// Never destroyed, because buffers may be released from static destructors.
Orphans& orphans() {
  static auto* const instance = new Orphans;
  return *instance;
}

// As a first base, this is destroyed after the cl_mem has been released.
struct FreesOrphans {
  ~FreesOrphans() { free_orphaned_svm(); }
};

class SvmBuffer final : FreesOrphans, public ClMemory {
 public:
  SvmBuffer(Mem mem, std::byte* host, bool in_place)
      : ClMemory(std::move(mem)), host_(in_place ? host : nullptr) {}

  std::byte* host() const override { return host_; }
  void* map(Enqueue to, Range range, zcopy_access host_access) override {
    return host_ != nullptr ? host_ + range.offset : ClMemory::map(to, range, host_access);
  }
  void unmap(Enqueue to, void* mapped, Range range, zcopy_access host_access) override {
    if (host_ == nullptr) ClMemory::unmap(to, mapped, range, host_access);
  }

 private:
  std::byte* host_;
};

std::unique_ptr<Memory> create(const Site& site, const Request& request,
                               zcopy_placement placement) {
  free_orphaned_svm();
  auto block = std::make_shared<std::shared_ptr<void>>(
      allocate_svm(site.context, CL_MEM_SVM_FINE_GRAIN_BUFFER, request.bytes));
  auto* host = static_cast<std::byte*>(block->get());
  auto memory = std::make_unique<SvmBuffer>(
      create_buffer(site.context, mem_flags(request.device_access) | CL_MEM_USE_HOST_PTR,
                    request.bytes, host),
      host, placement == ZCOPY_IN_PLACE);
  memory->when_destroyed([block] {
    const std::scoped_lock lock(orphans().mutex);
    orphans().blocks.push_back(std::move(*block));
  });
  return memory;
}

}  // namespace

void free_orphaned_svm() {
  std::vector<std::shared_ptr<void>> blocks;
  const std::scoped_lock lock(orphans().mutex);
  blocks.swap(orphans().blocks);
}

constinit const Route kSvmBufferRoute{
    ZCOPY_ROUTE_SVM_BUFFER,
    [](const Device& device) {
      return (device.svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER) != 0 ? kNew : 0U;
    },
    [](const Site& site, const Request&) { return measured_allocation(site, kSvmBufferRoute); },
    create, false};

}  // namespace zcopy::core
