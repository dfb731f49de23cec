#include "routes/choice.hpp"

#include <algorithm>
#include <bitset>
#include <vector>

namespace zcopy::core {
namespace {

constexpr const char* kAcrossBusReason =
    "in place, kernels would reach it across the bus, which is many times slower unless they go "
    "through it once and in order; zcopy_io_tune measures whether it pays for yours";

struct Candidate {
  zcopy_route route;
  std::optional<zcopy_placement> only_as{};  // It is passed over if it gives another placement.
};

bool is_used_once(const Policy& policy) {
  return policy.use == ZCOPY_USE_STREAMED || policy.use == ZCOPY_USE_READ_BACK;
}

// A device copy costs one transfer, and in place a kernel pays for the bus at every access. So a
// copy is never much slower, while in place can be 30 times slower, and must be asked for.
bool may_use_host_memory(const Device& device, const Policy& policy) {
  return !device.is_across_bus || is_used_once(policy) || policy.require_in_place ||
         policy.preferred == ZCOPY_IN_PLACE || policy.route != ZCOPY_ROUTE_AUTO;
}

// Whether the route gives kernels the host's pages. An import may be of the device's own memory.
bool is_of_host_memory(zcopy_route route) {
  return route != ZCOPY_ROUTE_ADOPTED && route != ZCOPY_ROUTE_KHR_DMA_BUF &&
         route != ZCOPY_ROUTE_KHR_HARDWARE_BUFFER && route != ZCOPY_ROUTE_QCOM_HOST_PTR;
}

// Routes without a cl_mem are never candidates, since most callers need one.
std::vector<Candidate> candidates(const Device& device, const Request& request) {
  const Policy& policy = request.policy;
  if (request.is(kClMem)) return {{ZCOPY_ROUTE_ADOPTED}};
  if (policy.route != ZCOPY_ROUTE_AUTO) {
    if (request.unshareable != nullptr && policy.route != ZCOPY_ROUTE_STAGED)
      fail(ZCOPY_ERROR_OVERLAP, request.unshareable);
    return {{policy.route}};
  }
  if (request.is(kNew) && policy.use == ZCOPY_USE_INTERMEDIATE) return {{ZCOPY_ROUTE_DEVICE}};
  if (request.is(kHardwareBuffer)) {
    return {
        {ZCOPY_ROUTE_QCOM_HOST_PTR}, {ZCOPY_ROUTE_KHR_HARDWARE_BUFFER}, {ZCOPY_ROUTE_ARM_IMPORT}};
  }
  if (request.is(kOpaque)) return {{ZCOPY_ROUTE_KHR_OPAQUE_FD}};
  if (policy.force_staging || request.unshareable != nullptr || policy.preferred == ZCOPY_STAGED)
    return {{ZCOPY_ROUTE_STAGED}};

  const bool host_will_do = may_use_host_memory(device, policy);
  const bool is_reused = policy.use == ZCOPY_USE_REUSED;
  const bool needs_address = request.is(kNew) && request.as<NewMemory>()->needs_address;
  std::vector<Candidate> list;
  list.reserve(16);
  const auto add_in_place = [&](zcopy_route route) { list.push_back({route, ZCOPY_IN_PLACE}); };
  if (policy.preferred == ZCOPY_MIRRORED)
    list.push_back({ZCOPY_ROUTE_USE_HOST_PTR, ZCOPY_MIRRORED});
  if (is_reused && !host_will_do) list.push_back({ZCOPY_ROUTE_DEVICE});
  add_in_place(ZCOPY_ROUTE_KHR_DMA_BUF);
  add_in_place(ZCOPY_ROUTE_QCOM_HOST_PTR);
  // Its hand-overs are free, but on a GPU coherent memory may slow the kernels.
  if (device.is_cpu && is_used_once(policy)) add_in_place(ZCOPY_ROUTE_SVM_BUFFER);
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

// Routes that the driver has refused, and what went wrong with better ones.
struct Setbacks {
  std::bitset<32> refused;
  std::vector<std::string> reasons;

  void add(std::string reason) {
    if (std::ranges::find(reasons, reason) == reasons.end()) reasons.push_back(std::move(reason));
  }
  std::string text() const {
    std::string all;
    for (const std::string& reason : reasons) all += concat(all.empty() ? "" : "; also, ", reason);
    return all;
  }
};

Choice explained(zcopy_route id, Verdict verdict, const Request& request,
                 const Setbacks& setbacks) {
  Choice choice{id, *verdict.placement, std::move(verdict.reason)};
  if (choice.placement == ZCOPY_IN_PLACE || request.policy.route != ZCOPY_ROUTE_AUTO) return choice;
  if (choice.placement == request.policy.preferred && request.unshareable == nullptr) {
    choice.reason = "tuning chose this placement, or it was set for the name";
  } else if (id != ZCOPY_ROUTE_STAGED) {
    if (!setbacks.reasons.empty())
      choice.reason = concat(setbacks.text(), "; instead, ", choice.reason);
  } else if (request.policy.force_staging) {
    choice.reason =
        "staging is forced; clear force_staging and ZCOPY_FORCE_STAGING to share the memory";
  } else {
    choice.reason = request.unshareable != nullptr ? request.unshareable : setbacks.text();
  }
  return choice;
}

Choice first_fit(const Site& site, const Request& request, Setbacks& setbacks) {
  const std::vector<Candidate> list = candidates(site.device, request);
  for (const auto& [id, only_as] : list) {
    const Route& route = *find_route(id);
    if (setbacks.refused[id] || !request.is(route.sources(site.device))) continue;
    Verdict verdict;
    try {
      verdict = route.judge(site, request);
    } catch (const Error& error) {
      if (list.size() == 1) throw;
      verdict.reason = concat("the driver could not be measured: ", error.what());
    }
    if (verdict.placement == ZCOPY_MIRRORED && !request.written_rows.empty()) {
      verdict = {std::nullopt,
                 "this driver would keep a copy of such memory, and may write all of it back, with "
                 "the bytes between the rows; for speed, use rows with no gaps"};
    }
    if (verdict.placement == ZCOPY_IN_PLACE && is_of_host_memory(id) &&
        !may_use_host_memory(site.device, request.policy)) {
      verdict = {std::nullopt, kAcrossBusReason};
    }
    if (!verdict.placement) {
      setbacks.add(std::move(verdict.reason));
    } else if (!only_as || verdict.placement == only_as) {
      return explained(id, std::move(verdict), request, setbacks);
    }
  }
  fail(ZCOPY_ERROR_UNSUPPORTED, "the route '", zcopy_route_name(list.back().route),
       "' cannot serve this memory on ", site.device.name, setbacks.reasons.empty() ? "" : ": ",
       setbacks.text(), "; `zcopy probe` lists the device's routes");
}

Choice allowed_choice(const Site& site, const Request& request, Setbacks& setbacks) {
  site.device.check_size(request.bytes);
  if (request.bytes == 0)
    return {ZCOPY_ROUTE_AUTO, ZCOPY_IN_PLACE, "the buffer is empty, so nothing moves"};
  Choice choice = first_fit(site, request, setbacks);
  // Device memory that was asked for is no fallback.
  const bool copies =
      choice.placement == ZCOPY_MIRRORED || choice.placement == ZCOPY_STAGED ||
      (choice.placement == ZCOPY_DEVICE_ONLY && request.policy.use == ZCOPY_USE_REUSED);
  if (request.policy.require_in_place && copies) {
    fail(ZCOPY_ERROR_NOT_IN_PLACE,
         "require_in_place is set, but the bytes would be copied: ", choice.reason);
  }
  return choice;
}

}  // namespace

Choice choose(const Site& site, const Request& request) {
  Setbacks setbacks;
  return allowed_choice(site, request, setbacks);
}

std::pair<Choice, MemoryPtr> make_memory(const Site& site, const Request& request) {
  for (Setbacks setbacks;;) {
    Choice choice = allowed_choice(site, request, setbacks);
    if (request.bytes == 0) return {std::move(choice), nullptr};
    const Route& route = *find_route(choice.route);
    Request served = request;
    if (request.is(kNew) && route.wraps) {
      served.keep = allocate_host_block(request.bytes);
      served.host = static_cast<std::byte*>(served.keep.get());
    }
    try {
      const CpuAccess first_copy = request.cpu_access(false);
      MemoryPtr memory = route.create(site, served, choice.placement);
      if (!memory->keep) memory->keep = std::move(served.keep);
      if (request.has_contents) site.counters.moved(choice.placement, request.bytes, 0);
      return {std::move(choice), std::move(memory)};
    } catch (const Error& error) {
      const std::vector<Candidate> list = candidates(site.device, request);
      if (std::ranges::none_of(list,
                               [&](const Candidate& other) {
                                 return other.route != choice.route &&
                                        !setbacks.refused[other.route] &&
                                        request.is(find_route(other.route)->sources(site.device));
                               }) ||
          choice.route == list.back().route) {
        throw;
      }
      setbacks.refused.set(choice.route);
      setbacks.add(concat("the driver refused the route '", route.name, "': ", error.what()));
    }
  }
}

}  // namespace zcopy::core
