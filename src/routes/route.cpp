#include "routes/route.hpp"

#include <algorithm>
#include <array>

namespace zcopy::core {

extern const Route kUseHostPtr, kStaged, kAllocHostPtr, kDevice, kSvmCoarse, kSvmFine, kSvmBuffer,
    kSvmSystem, kIntelUsm, kIntelForceHost, kNvHost, kArmImport, kKhrDmaBuf, kQcomHostPtr, kAdopted,
    kKhrHardwareBuffer, kKhrOpaqueFd, kCudaHost;

const Route* find_route(zcopy_route id) {
  // In the order of zcopy_route. The tools and the tests walk this list through zcopy_route_name.
  static constexpr std::array kRoutes{
      &kUseHostPtr,  &kStaged,         &kAllocHostPtr, &kDevice,
      &kSvmCoarse,   &kSvmFine,        &kSvmBuffer,    &kSvmSystem,
      &kIntelUsm,    &kIntelForceHost, &kNvHost,       &kArmImport,
      &kKhrDmaBuf,   &kQcomHostPtr,    &kAdopted,      &kKhrHardwareBuffer,
      &kKhrOpaqueFd, &kCudaHost};
  return id - 1 < kRoutes.size() ? kRoutes[id - 1] : nullptr;
}

Verdict in_place_if_aligned(const Site& site, const Request& request, std::string reason) {
  // That of long16, the widest type. A larger base alignment governs only sub-buffers.
  const size_t base = std::min<size_t>(site.device.base_alignment, 128);
  const size_t stated = request.policy.kernel_alignment;
  const size_t needed =
      std::min({stated != 0 ? stated : base, site.device.base_alignment, page_size()});
  const size_t alignment = alignment_of(request.host);
  if (alignment >= needed) return {ZCOPY_IN_PLACE, std::move(reason)};
  std::string reason_not = concat("the pointer is aligned to ", alignment,
                                  " bytes and kernels may assume ", needed, "; ",
                                  request.host_is_read_only ? "use an aligned offset in the file"
                                                            : "allocate with zcopy_host_allocate");
  // With less, even float4 crashes a CPU. A stated alignment is one that the kernels need.
  if (alignment >= 16 && stated == 0) {
    reason_not += concat(", or set kernel_alignment to ", alignment,
                         " if no kernel has a pointer to a type wider than float", alignment / 4);
  }
  return {std::nullopt, std::move(reason_not)};
}

Probe::Way plain_wrapping(const Site& site, cl_mem_flags access) {
  // The measurement reads.
  if (access == CL_MEM_WRITE_ONLY) access = CL_MEM_READ_WRITE;
  return {ZCOPY_ROUTE_USE_HOST_PTR, access, [context = site.context, access](std::byte* page) {
            return create_buffer(context, access | CL_MEM_USE_HOST_PTR, page_size(), page);
          }};
}

Verdict in_place_if_shared(const Site& site, const Request& request, const Probe::Way& way,
                           std::string reason) {
  Verdict verdict = request.is(kImage) ? Verdict{ZCOPY_IN_PLACE, std::move(reason)}
                                       : in_place_if_aligned(site, request, std::move(reason));
  const int fd = request.is(kDescriptor) ? request.as<DescriptorMemory>()->fd() : -1;
  const auto pages =
      verdict.placement ? site.probe.unshared_pages(way, request.addresses(), fd) : std::nullopt;
  if (!pages) return verdict;
  constexpr std::array kNames{"ordinary memory", "shared memory", "pages of a file",
                              "another device's memory"};
  return {std::nullopt,
          concat("this driver was not seen to share ", pages->writable ? "" : "read-only ",
                 kNames[static_cast<size_t>(pages->backing)],
                 "; memory from zcopy_host_allocate or zcopy_buffer_allocate may be in place")};
}

Mem at_least(Mem mem, const Request& request) {
  const auto size = info<size_t>(clGetMemObjectInfo, mem.get(), CL_MEM_SIZE);
  if (size < request.bytes)
    fail(ZCOPY_ERROR_OUT_OF_RANGE, request.bytes, " bytes are more than the memory's ", size,
         "; import fewer");
  return mem;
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
