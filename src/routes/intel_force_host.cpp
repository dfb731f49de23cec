// cl_intel_mem_force_host_memory: wrapped memory that a discrete GPU must leave on the host.
#include "routes/route.hpp"

namespace zcopy::core {
namespace intel_force_host {

unsigned sources(const Device& device) {
  return device.has_extension("cl_intel_mem_force_host_memory") ? kNew | kHostMemory : 0;
}

constexpr cl_mem_flags kFlags = CL_MEM_USE_HOST_PTR | CL_MEM_FORCE_HOST_MEMORY_INTEL;

Verdict judge(const Site& site, const Request& request) {
  const size_t line = site.device.cache_line;
  if (alignment_of(request.host) < line || request.padded_to(line) % line != 0) {
    return {std::nullopt, concat("Intel's driver keeps memory on the host only if its pointer and "
                                 "size are multiples of ",
                                 line, "; align and pad it")};
  }
  const cl_mem_flags access = writes(request.device_access) ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
  const auto wrap = [&](std::byte* page) {
    return create_buffer(site.context, access | kFlags, page_size(), page);
  };
  return in_place_if_shared(site, request, {ZCOPY_ROUTE_INTEL_FORCE_HOST, access, wrap},
                            "cl_intel_mem_force_host_memory keeps it on the host");
}

MemoryPtr create(const Site& site, const Request& request, zcopy_placement placement) {
  return make_host_memory(site.device,
                          create_buffer(site.context, mem_flags(request.device_access) | kFlags,
                                        request.padded_to(site.device.cache_line), request.host),
                          request, placement);
}

}  // namespace intel_force_host

extern constexpr Route kIntelForceHost{"intel-force-host", intel_force_host::sources,
                                       intel_force_host::judge, intel_force_host::create, true};

}  // namespace zcopy::core
