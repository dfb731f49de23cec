#include "memory/host_memory.hpp"

#include "memory/cl_memory.hpp"

namespace zcopy::core {
namespace {

// Read and write commands serve both back ends: the specification allows them on a buffer's own
// host pointer while nothing has it mapped.
class HostMemory final : public ClMemory {
 public:
  enum class Maps { kDriver, kCommands };

  HostMemory(Mem mem, std::byte* host, zcopy_access device_access, Maps maps)
      : ClMemory(std::move(mem)), host_(host), device_writes_(writes(device_access)), maps_(maps) {}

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
    check(clEnqueueWriteBuffer(to.queue.get(), mem(), CL_FALSE, range.offset, range.bytes,
                               host_ + range.offset, 0, nullptr, to.event()),
          "clEnqueueWriteBuffer");
  }

  void fetch(Enqueue to, Range range) override {
    check(clEnqueueReadBuffer(to.queue.get(), mem(), CL_FALSE, range.offset, range.bytes,
                              host_ + range.offset, 0, nullptr, to.event()),
          "clEnqueueReadBuffer");
  }

 private:
  std::byte* host_;
  bool device_writes_;
  Maps maps_;
};

}  // namespace

std::unique_ptr<Memory> make_shared_memory(Mem mem, std::byte* host, zcopy_access device_access,
                                           bool in_place) {
  // A mirroring driver's map would download bytes that the device cannot have changed, into memory
  // that may be read-only.
  const auto maps =
      in_place || writes(device_access) ? HostMemory::Maps::kDriver : HostMemory::Maps::kCommands;
  return std::make_unique<HostMemory>(std::move(mem), host, device_access, maps);
}

std::unique_ptr<Memory> make_staged_memory(Mem mem, std::byte* host, zcopy_access device_access) {
  return std::make_unique<HostMemory>(std::move(mem), host, device_access,
                                      HostMemory::Maps::kCommands);
}

}  // namespace zcopy::core
