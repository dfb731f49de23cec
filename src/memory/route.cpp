#include "memory/route.hpp"

#include <algorithm>

#include "memory/host_block.hpp"

namespace zcopy::core {

const Route* find_route(zcopy_route id) {
  for (const Route* route :
       {&kUseHostPtrRoute, &kStagedRoute, &kAllocHostPtrRoute, &kDeviceRoute, &kSvmCoarseRoute,
        &kSvmFineRoute, &kSvmBufferRoute, &kSvmSystemRoute, &kIntelUsmRoute, &kIntelForceHostRoute,
        &kNvHostRoute, &kArmImportRoute, &kKhrDmaBufRoute, &kQcomHostPtrRoute, &kAdoptedRoute}) {
    if (route->id == id) return route;
  }
  return nullptr;
}

Verdict in_place_if_aligned(const Site& site, const Request& request, std::string reason) {
  const size_t base = site.device.base_alignment;
  const size_t stated = request.policy.kernel_alignment;
  const size_t needed = std::min({stated != 0 ? stated : base, base, page_size()});
  const size_t alignment = alignment_of(request.host);
  if (alignment >= needed) return {ZCOPY_IN_PLACE, std::move(reason)};
  return {std::nullopt,
          concat("the pointer is aligned to ", alignment, " bytes and kernels may assume ", needed,
                 "; allocate with zcopy_host_allocate, or set kernel_alignment to ", alignment,
                 " if your kernels need no more")};
}

Verdict measured_allocation(const Site& site, const Route& route) {
  const bool in_place = site.probe.allocates_in_place(route.id, [&](size_t bytes) {
    return route.create(site, {.source = kNew, .bytes = bytes}, ZCOPY_IN_PLACE);
  });
  if (in_place) return {ZCOPY_IN_PLACE, "kernels were measured to use the mapped bytes directly"};
  return {ZCOPY_MIRRORED,
          "this driver keeps a device copy of such memory, and moves what is mapped"};
}

}  // namespace zcopy::core
