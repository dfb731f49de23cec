// cl_intel_mem_force_host_memory: wrapped memory that a discrete GPU must leave on the host.
#include "routes/route.hpp"

namespace zcopy::core {

static unsigned sources(const Device& device) {
  return device.has_extension("cl_intel_mem_force_host_memory") ? kNew | kHostMemory : 0;
}

static Verdict judge(const Site& site, const Request& request) {
  const size_t line = site.device.cache_line;
  if (alignment_of(request.host) < line || request.bytes % line != 0) {
    return {std::nullopt, concat("Intel's driver keeps memory on the host only if its pointer and "
                                 "size are multiples of ",
                                 line, "; align and pad it")};
  }
  return in_place_if_aligned(site, request, "cl_intel_mem_force_host_memory keeps it on the host");
}

static MemoryPtr create(const Site& site, const Request& request, zcopy_placement placement) {
  const cl_mem_flags flags =
      mem_flags(request.device_access) | CL_MEM_USE_HOST_PTR | CL_MEM_FORCE_HOST_MEMORY_INTEL;
  return make_host_memory(site.device,
                          create_buffer(site.context, flags, request.bytes, request.host), request,
                          placement);
}

extern constexpr Route kIntelForceHost{"intel-force-host", sources, judge, create, true};

}  // namespace zcopy::core
