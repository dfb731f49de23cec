// cl_arm_import_memory, for host memory, dma-buf descriptors and Android hardware buffers.
#include <array>

#include "routes/route.hpp"

namespace zcopy::core {
namespace arm_import {

unsigned sources(const Device& device) {
  return (device.has_extension("cl_arm_import_memory_host") ? kNew | kHostMemory : 0) |
         (device.has_extension("cl_arm_import_memory_dma_buf") ? kDescriptor : 0) |
         (device.has_extension("cl_arm_import_memory_android_hardware_buffer") ? kHardwareBuffer
                                                                               : 0);
}

Mem import_memory(const Site& site, const Request& request) {
  const auto function = site.device.function<decltype(&clImportMemoryARM)>("clImportMemoryARM");
  const auto call = [&](void* memory, cl_import_properties_arm type,
                        cl_import_properties_arm flag = 0) {
    const std::array<cl_import_properties_arm, 5> properties{CL_IMPORT_TYPE_ARM, type, flag,
                                                             CL_TRUE};
    return Mem(checked("clImportMemoryARM", function, site.context,
                       mem_flags(request.device_access), properties.data(), memory,
                       request.is(kDescriptor | kHardwareBuffer)
                           ? request.bytes
                           : request.padded_to(site.device.cache_line)));
  };
  if (const auto* buffer = request.as<HardwareBuffer>())
    return call(buffer->handle, CL_IMPORT_TYPE_ANDROID_HARDWARE_BUFFER_ARM);
  if (!request.is(kDescriptor)) return call(request.host, CL_IMPORT_TYPE_HOST_ARM);
  int fd = request.as<DescriptorMemory>()->fd();
  try {
    return call(&fd, CL_IMPORT_TYPE_DMA_BUF_ARM, CL_IMPORT_DMA_BUF_DATA_CONSISTENCY_WITH_HOST_ARM);
  } catch (const Error& error) {
    // Drivers from before that property keep a dma-buf consistent with the host unasked.
    if (error.opencl_code() != CL_INVALID_PROPERTY) throw;
    return call(&fd, CL_IMPORT_TYPE_DMA_BUF_ARM);
  }
}

// Without hardware coherency, Mali's kernel driver refuses a part of a cache line.
Verdict judge(const Site& site, const Request& request) {
  constexpr const char* kReason = "cl_arm_import_memory shares pages and never copies";
  if (request.is(kDescriptor | kHardwareBuffer)) return {ZCOPY_IN_PLACE, kReason};
  const size_t line = site.device.cache_line;
  if (alignment_of(request.host) < line) {
    return {std::nullopt, concat("Arm's import needs a pointer aligned to ", line,
                                 " bytes; allocate with zcopy_host_allocate")};
  }
  if (request.padded_to(line) % line != 0) {
    return {std::nullopt, concat("Arm's import needs a size that is a multiple of ", line, ", not ",
                                 request.bytes, "; pad it, or allocate with zcopy_host_allocate")};
  }
  const zcopy_access access = writes(request.device_access) ? ZCOPY_READ_WRITE : ZCOPY_READ;
  const auto wrap = [&](std::byte* page) {
    return import_memory(
        site,
        {.source = HostMemory(), .host = page, .bytes = page_size(), .device_access = access});
  };
  return in_place_if_shared(site, request, {ZCOPY_ROUTE_ARM_IMPORT, mem_flags(access), wrap},
                            kReason);
}

// Early versions of the extension refuse every map, read, write and copy, so memory that the host
// can reach is used directly. The driver keeps the caches coherent.
MemoryPtr create(const Site& site, const Request& request, zcopy_placement /*placement*/) {
  const bool reachable = request.host != nullptr;
  return std::make_unique<Memory>(import_memory(site, request),
                                  Memory::Traits{.host = request.host,
                                                 .takes_commands = !reachable,
                                                 .coherent = reachable,
                                                 .may_stay_mapped = reachable});
}

}  // namespace arm_import

extern constexpr Route kArmImport{"arm-import", arm_import::sources, arm_import::judge,
                                  arm_import::create, true};

}  // namespace zcopy::core
