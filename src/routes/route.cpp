#include "routes/route.hpp"

#include <algorithm>
#include <array>

namespace zcopy::core {

extern const Route kUseHostPtr, kStaged, kAllocHostPtr, kDevice, kSvmCoarse, kSvmFine, kSvmBuffer,
    kSvmSystem, kIntelUsm, kIntelForceHost, kNvHost, kArmImport, kKhrDmaBuf, kQcomHostPtr, kAdopted;

const Route* find_route(zcopy_route id) {
  // In the order of zcopy_route. The tools and the tests walk this list through zcopy_route_name.
  static constexpr std::array kRoutes{&kUseHostPtr, &kStaged,         &kAllocHostPtr, &kDevice,
                                      &kSvmCoarse,  &kSvmFine,        &kSvmBuffer,    &kSvmSystem,
                                      &kIntelUsm,   &kIntelForceHost, &kNvHost,       &kArmImport,
                                      &kKhrDmaBuf,  &kQcomHostPtr,    &kAdopted};
  return id - 1 < kRoutes.size() ? kRoutes[id - 1] : nullptr;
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

Verdict measured_allocation(const Site& site, zcopy_route id) {
  const bool in_place = site.probe.allocates_in_place(id, [&](size_t bytes) {
    return find_route(id)->create(site, {.source = NewMemory(), .bytes = bytes}, ZCOPY_IN_PLACE);
  });
  if (in_place) return {ZCOPY_IN_PLACE, "kernels were measured to use the mapped bytes directly"};
  return {ZCOPY_MIRRORED,
          "this driver keeps a device copy of such memory, and moves what is mapped"};
}

}  // namespace zcopy::core
