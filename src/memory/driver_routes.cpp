// Routes whose cl_mem the driver or the caller has allocated, and that the host reaches by maps.
#include "memory/cl_memory.hpp"
#include "memory/host_block.hpp"
#include "memory/host_memory.hpp"
#include "memory/route.hpp"

namespace zcopy::core {
namespace {

constexpr const char* kDeviceReason =
    "it is device memory, which the driver moves only when mapped";

template <cl_mem_flags kFlags>
std::unique_ptr<Memory> create_plain(const Site& site, const Request& request,
                                     zcopy_placement /*placement*/) {
  const cl_mem_flags flags = mem_flags(request.device_access) | kFlags | site.device.eager_flag();
  return std::make_unique<ClMemory>(create_buffer(site.context, flags, request.bytes));
}

std::unique_ptr<Memory> create_nv_host(const Site& site, const Request& request,
                                       zcopy_placement /*placement*/) {
  // cl_nv_create_buffer is in no Khronos header.
  using Create = cl_mem (*)(cl_context, cl_mem_flags, cl_bitfield, size_t, void*, cl_int*);
  constexpr cl_bitfield kLocationHost = 1;
  return std::make_unique<ClMemory>(Mem(checked(
      "clCreateBufferNV", site.device.required_function<Create>("clCreateBufferNV"), site.context,
      mem_flags(request.device_access), kLocationHost, request.bytes, nullptr)));
}

Verdict judge_adopted(const Site& site, const Request& request) {
  if (request.host != nullptr) {
    return site.probe.wraps_in_place(mem_flags(request.device_access), alignment_of(request.host),
                                     request.bytes)
               ? Verdict{ZCOPY_IN_PLACE, "the driver was measured to use such memory directly"}
               : Verdict{ZCOPY_MIRRORED,
                         "this driver keeps a device copy of the memory that it wraps"};
  }
  const auto flags = info<cl_mem_flags>(clGetMemObjectInfo, request.adopted, CL_MEM_FLAGS);
  if ((flags & CL_MEM_USE_HOST_PTR) != 0)
    return {ZCOPY_IN_PLACE, "Qualcomm's extended host pointer shares its descriptor's pages"};
  if ((flags & CL_MEM_ALLOC_HOST_PTR) != 0) return measured_allocation(site, kAllocHostPtrRoute);
  return {ZCOPY_DEVICE_ONLY, kDeviceReason};
}

std::unique_ptr<Memory> create_adopted(const Site& /*site*/, const Request& request,
                                       zcopy_placement placement) {
  Mem mem = Mem::retain(request.adopted);
  if (request.host == nullptr) return std::make_unique<ClMemory>(std::move(mem));
  return make_shared_memory(std::move(mem), request, placement);
}

}  // namespace

constinit const Route kAllocHostPtrRoute{
    ZCOPY_ROUTE_ALLOC_HOST_PTR, [](const Device&) -> unsigned { return kNew; },
    [](const Site& site, const Request&) { return measured_allocation(site, kAllocHostPtrRoute); },
    create_plain<CL_MEM_ALLOC_HOST_PTR>, false};

constinit const Route kDeviceRoute{ZCOPY_ROUTE_DEVICE,
                                   [](const Device&) -> unsigned { return kNew; },
                                   [](const Site&, const Request&) {
                                     return Verdict{ZCOPY_DEVICE_ONLY, kDeviceReason};
                                   },
                                   create_plain<0>, false};

constinit const Route kNvHostRoute{
    ZCOPY_ROUTE_NV_HOST,
    [](const Device& device) { return device.has_extension("cl_nv_create_buffer") ? kNew : 0U; },
    [](const Site& site, const Request&) { return measured_allocation(site, kNvHostRoute); },
    create_nv_host, false};

constinit const Route kAdoptedRoute{ZCOPY_ROUTE_ADOPTED,
                                    [](const Device&) -> unsigned { return kClMem; }, judge_adopted,
                                    create_adopted, false};

}  // namespace zcopy::core
