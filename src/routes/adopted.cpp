// A cl_mem that the caller has made.
#include "opencl/later.hpp"
#include "opencl/pins.hpp"
#include "routes/route.hpp"

namespace zcopy::core {
namespace adopted {

Verdict judge(const Site& site, const Request& request) {
  if (request.host != nullptr) {
    const cl_mem_flags access = mem_flags(request.device_access);
    if (site.probe.wraps_in_place(access, alignment_of(request.host), request.bytes) &&
        !site.probe.unshared_pages(plain_wrapping(site, access), request.addresses(), -1)) {
      return {ZCOPY_IN_PLACE, kMeasuredInPlace};
    }
    return {ZCOPY_MIRRORED, "this driver keeps a device copy of the memory that it wraps"};
  }
  const auto flags =
      info<cl_mem_flags>(clGetMemObjectInfo, request.as<AdoptedMem>()->mem, CL_MEM_FLAGS);
  if ((flags & CL_MEM_USE_HOST_PTR) != 0)
    return {ZCOPY_IN_PLACE, "Qualcomm's extended host pointer shares its descriptor's pages"};
  if ((flags & CL_MEM_ALLOC_HOST_PTR) != 0)
    return measured_allocation(site, ZCOPY_ROUTE_ALLOC_HOST_PTR);
  return {ZCOPY_DEVICE_ONLY, kDeviceMemory};
}

MemoryPtr create(const Site& site, const Request& request, zcopy_placement placement) {
  Mem mem = Mem::retain(request.as<AdoptedMem>()->mem);
  if (request.host == nullptr) return std::make_unique<Memory>(std::move(mem));
  if (site.device.has(Quirk::kPinsByAddress))
    keep_until_destroyed(mem.get(), note_pin(request.addresses()));
  return make_host_memory(site.device, std::move(mem), request, placement);
}

}  // namespace adopted

extern constexpr Route kAdopted{"adopted", always<kClMem>, adopted::judge, adopted::create};

}  // namespace zcopy::core
