#include "routes/policy.hpp"

namespace zcopy::core::policy {
namespace {

constexpr const char* kAcrossBusReason =
    "in place, kernels would reach it across the bus, which is many times slower unless they go "
    "through it once and in order; zcopy_io_tune measures whether it pays for yours";

bool is_used_once(const Policy& asked) {
  return asked.use == ZCOPY_USE_STREAMED || asked.use == ZCOPY_USE_READ_BACK;
}

// A device copy costs one transfer, and in place a kernel pays for the bus at every access. So a
// copy is never much slower, while in place can be 30 times slower, and must be asked for.
bool may_use_host_memory(const Device& device, const Policy& asked) {
  return !device.is_across_bus || is_used_once(asked) || asked.require_in_place ||
         asked.preferred == ZCOPY_IN_PLACE || asked.route != ZCOPY_ROUTE_AUTO;
}

// Whether the route gives kernels the host's pages. An import may be of the device's own memory.
bool is_of_host_memory(zcopy_route route) {
  return route != ZCOPY_ROUTE_ADOPTED && route != ZCOPY_ROUTE_KHR_DMA_BUF &&
         route != ZCOPY_ROUTE_KHR_HARDWARE_BUFFER && route != ZCOPY_ROUTE_QCOM_HOST_PTR;
}

}  // namespace

// Routes without a cl_mem are never candidates, since most callers need one.
std::vector<Candidate> candidates(const Device& device, const Request& request) {
  const Policy& asked = request.policy;
  if (request.is(kClMem)) return {{ZCOPY_ROUTE_ADOPTED}};
  if (asked.route != ZCOPY_ROUTE_AUTO) {
    if (request.unshareable != nullptr && asked.route != ZCOPY_ROUTE_STAGED)
      fail(ZCOPY_ERROR_OVERLAP, request.unshareable);
    return {{asked.route}};
  }
  if (request.is(kNew) && asked.use == ZCOPY_USE_INTERMEDIATE) return {{ZCOPY_ROUTE_DEVICE}};
  if (request.is(kHardwareBuffer)) {
    return {
        {ZCOPY_ROUTE_QCOM_HOST_PTR}, {ZCOPY_ROUTE_KHR_HARDWARE_BUFFER}, {ZCOPY_ROUTE_ARM_IMPORT}};
  }
  if (request.is(kOpaque)) return {{ZCOPY_ROUTE_KHR_OPAQUE_FD}};
  if (asked.force_staging || request.unshareable != nullptr || asked.preferred == ZCOPY_STAGED)
    return {{ZCOPY_ROUTE_STAGED}};

  const bool host_will_do = may_use_host_memory(device, asked);
  const bool is_reused = asked.use == ZCOPY_USE_REUSED;
  const bool needs_address = request.is(kNew) && request.as<NewMemory>()->needs_address;
  std::vector<Candidate> list;
  list.reserve(16);
  const auto add_in_place = [&](zcopy_route route) { list.push_back({route, ZCOPY_IN_PLACE}); };
  if (asked.preferred == ZCOPY_MIRRORED) list.push_back({ZCOPY_ROUTE_USE_HOST_PTR, ZCOPY_MIRRORED});
  if (is_reused && !host_will_do) list.push_back({ZCOPY_ROUTE_DEVICE});
  add_in_place(ZCOPY_ROUTE_KHR_DMA_BUF);
  add_in_place(ZCOPY_ROUTE_QCOM_HOST_PTR);
  // Its hand-overs are free, but on a GPU coherent memory may slow the kernels.
  if (device.is_cpu && is_used_once(asked)) add_in_place(ZCOPY_ROUTE_SVM_BUFFER);
  add_in_place(ZCOPY_ROUTE_CUDA_HOST);
  if (!request.is(kDescriptor)) add_in_place(ZCOPY_ROUTE_USE_HOST_PTR);
  if (host_will_do && !needs_address) {
    add_in_place(ZCOPY_ROUTE_NV_HOST);
    add_in_place(ZCOPY_ROUTE_ALLOC_HOST_PTR);
  }
  add_in_place(ZCOPY_ROUTE_ARM_IMPORT);
  if (host_will_do) add_in_place(ZCOPY_ROUTE_INTEL_FORCE_HOST);
  if (is_reused) list.push_back({ZCOPY_ROUTE_DEVICE});
  list.push_back({ZCOPY_ROUTE_USE_HOST_PTR});
  list.push_back({ZCOPY_ROUTE_STAGED});
  return list;
}

const char* objection(const Device& device, const Request& request, zcopy_route route,
                      zcopy_placement placement) {
  if (placement == ZCOPY_MIRRORED && request.skips_gaps()) {
    return "this driver would keep a copy of such memory, and may write all of it back, with the "
           "bytes between the rows; for speed, use rows with no gaps";
  }
  if (placement == ZCOPY_IN_PLACE && is_of_host_memory(route) &&
      !may_use_host_memory(device, request.policy)) {
    return kAcrossBusReason;
  }
  return nullptr;
}

bool copies(const Request& request, const Choice& choice) {
  // Device memory that was asked for is no fallback.
  if (choice.placement == ZCOPY_DEVICE_ONLY) return request.policy.use == ZCOPY_USE_REUSED;
  return choice.placement != ZCOPY_IN_PLACE;
}

bool is_costly_to_share(const Device& device, const Request& request,
                        const std::function<Choice()>& choose) {
  constexpr size_t kSmall = size_t{128} << 10;
  if (request.policy.require_in_place || request.bytes == 0) return false;
  if (request.bytes <= kSmall && device.has(Quirk::kSlowWraps)) return true;
  const Choice choice = choose();
  // Importing one of CUDA's blocks takes longer than copying it.
  return choice.placement != ZCOPY_IN_PLACE || choice.route == ZCOPY_ROUTE_CUDA_HOST;
}

}  // namespace zcopy::core::policy
