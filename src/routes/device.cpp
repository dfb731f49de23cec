// A plain buffer of the driver's, in device memory or with CL_MEM_ALLOC_HOST_PTR.
#include "routes/route.hpp"

namespace zcopy::core {
namespace plain_buffer {

template <cl_mem_flags kFlags>
MemoryPtr create(const Site& site, const Request& request, zcopy_placement /*placement*/) {
  // The checker would take the flag for a wish to share the memory.
  const bool eager = site.device.has(Quirk::kLazyAllocation) && !site.device.is_checked();
  const cl_mem_flags flags =
      mem_flags(request.device_access) | (eager ? CL_MEM_ALLOC_HOST_PTR : kFlags);
  return std::make_unique<Memory>(create_buffer(site.context, flags, request.bytes));
}

Verdict judge(const Site& /*site*/, const Request& /*request*/) {
  return {ZCOPY_DEVICE_ONLY, kDeviceMemory};
}

}  // namespace plain_buffer

extern constexpr Route kDevice{"device", always<kNew>, plain_buffer::judge,
                               plain_buffer::create<0>};
extern constexpr Route kAllocHostPtr{"alloc-host-ptr", always<kNew>,
                                     measured<ZCOPY_ROUTE_ALLOC_HOST_PTR>,
                                     plain_buffer::create<CL_MEM_ALLOC_HOST_PTR>};

}  // namespace zcopy::core
