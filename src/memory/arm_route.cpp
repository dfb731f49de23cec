// cl_arm_import_memory, for host memory, dma-buf descriptors and Android hardware buffers.
#include <array>

#include "memory/cl_memory.hpp"
#include "memory/host_block.hpp"
#include "memory/route.hpp"
#include "opencl/extensions.hpp"

namespace zcopy::core {
namespace {

// Early versions of the extension refuse every map, read, write and copy. The driver keeps the
// caches coherent, so a hand-over is only a wait.
class ArmMemory final : public ClMemory {
 public:
  ArmMemory(Mem mem, std::byte* host) : ClMemory(std::move(mem)), host_(host) {}

  bool takes_commands() const override { return false; }
  std::byte* host() const override { return host_; }
  void* map(Enqueue /*to*/, Range range, zcopy_access /*host_access*/) override {
    return host_ + range.offset;
  }
  void unmap(Enqueue /*to*/, void* /*mapped*/, Range /*range*/,
             zcopy_access /*host_access*/) override {}

 private:
  std::byte* host_;
};

unsigned sources(const Device& device) {
  return (device.has_extension("cl_arm_import_memory_host") ? kNew | kHostMemory : 0U) |
         (device.has_extension("cl_arm_import_memory_dma_buf") ? kDescriptor : 0U) |
         (device.has_extension("cl_arm_import_memory_android_hardware_buffer") ? kHardwareBuffer
                                                                               : 0U);
}

Verdict judge(const Site& site, const Request& request) {
  const size_t line = site.device.cache_line;
  if (alignment_of(request.host) < line) {
    return {std::nullopt, concat("Arm's import needs a pointer aligned to ", line,
                                 " bytes; allocate with zcopy_host_allocate")};
  }
  return in_place_if_aligned(site, request, "cl_arm_import_memory shares pages and never copies");
}

std::unique_ptr<Memory> create(const Site& site, const Request& request,
                               zcopy_placement /*placement*/) {
  const auto function =
      site.device.required_function<decltype(&clImportMemoryARM)>("clImportMemoryARM");
  const auto import = [&](std::array<cl_import_properties_arm, 5> properties, void* memory) {
    return Mem(checked("clImportMemoryARM", function, site.context,
                       mem_flags(request.device_access), properties.data(), memory, request.bytes));
  };
  if (request.source == kHardwareBuffer) {
    return std::make_unique<UnmappedImport>(
        import({CL_IMPORT_TYPE_ARM, CL_IMPORT_TYPE_ANDROID_HARDWARE_BUFFER_ARM},
               request.external.hardware_buffer));
  }
  if (request.source != kDescriptor) {
    return std::make_unique<ArmMemory>(
        import({CL_IMPORT_TYPE_ARM, CL_IMPORT_TYPE_HOST_ARM}, request.host), request.host);
  }

  int fd = request.external.fd;
  Mem mem;
  try {
    mem = import({CL_IMPORT_TYPE_ARM, CL_IMPORT_TYPE_DMA_BUF_ARM,
                  CL_IMPORT_DMA_BUF_DATA_CONSISTENCY_WITH_HOST_ARM, CL_TRUE},
                 &fd);
  } catch (const Error& error) {
    // Drivers from before that property keep a dma-buf consistent with the host unasked.
    if (error.opencl_code() != CL_INVALID_PROPERTY) throw;
    mem = import({CL_IMPORT_TYPE_ARM, CL_IMPORT_TYPE_DMA_BUF_ARM}, &fd);
  }
  if (request.host == nullptr) return std::make_unique<UnmappedImport>(std::move(mem));
  return std::make_unique<ArmMemory>(std::move(mem), request.host);
}

}  // namespace

constinit const Route kArmImportRoute{ZCOPY_ROUTE_ARM_IMPORT, sources, judge, create, true};

}  // namespace zcopy::core
