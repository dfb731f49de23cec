#include "routes/choice.hpp"

#include <algorithm>
#include <bitset>
#include <vector>

namespace zcopy::core {
namespace {

struct Candidate {
  zcopy_route route;
  bool only_in_place;
};

// Routes without a cl_mem are never candidates, since most callers need one.
std::vector<Candidate> candidates(const Device& device, const Request& request) {
  const Policy& policy = request.policy;
  if (request.is(kClMem)) return {{ZCOPY_ROUTE_ADOPTED, false}};
  if (policy.route != ZCOPY_ROUTE_AUTO) {
    if (request.unshareable != nullptr && policy.route != ZCOPY_ROUTE_STAGED)
      fail(ZCOPY_ERROR_OVERLAP, request.unshareable);
    return {{policy.route, false}};
  }
  if (request.is(kNew) && policy.use == ZCOPY_USE_INTERMEDIATE)
    return {{ZCOPY_ROUTE_DEVICE, false}};
  if (request.is(kHardwareBuffer))
    return {{ZCOPY_ROUTE_QCOM_HOST_PTR, false},
            {ZCOPY_ROUTE_KHR_HARDWARE_BUFFER, false},
            {ZCOPY_ROUTE_ARM_IMPORT, false}};
  if (request.is(kOpaque)) return {{ZCOPY_ROUTE_KHR_OPAQUE_FD, false}};
  if (policy.force_staging || request.unshareable != nullptr) return {{ZCOPY_ROUTE_STAGED, false}};

  // A discrete GPU reaches host memory across the bus, which pays only for bytes that it uses once.
  const bool used_once = policy.use == ZCOPY_USE_STREAMED || policy.use == ZCOPY_USE_READ_BACK;
  const bool host_is_near = device.unified_memory || policy.require_in_place || used_once;
  std::vector<Candidate> list;
  list.reserve(16);
  const auto add = [&](zcopy_route route, bool only_in_place, bool wanted = true) {
    if (wanted) list.push_back({route, only_in_place});
  };
  const bool is_descriptor = request.is(kDescriptor);
  const bool may_move =
      host_is_near && !(request.is(kNew) && request.as<NewMemory>()->needs_address);
  add(ZCOPY_ROUTE_DEVICE, false, policy.use == ZCOPY_USE_REUSED && !host_is_near && !device.is_cpu);
  add(ZCOPY_ROUTE_KHR_DMA_BUF, true);
  add(ZCOPY_ROUTE_QCOM_HOST_PTR, true);
  // Its hand-overs are free, but on a GPU coherent memory may slow the kernels.
  add(ZCOPY_ROUTE_SVM_BUFFER, true, device.is_cpu && used_once);
  add(ZCOPY_ROUTE_CUDA_HOST, true, policy.use != ZCOPY_USE_REUSED || policy.require_in_place);
  add(ZCOPY_ROUTE_USE_HOST_PTR, true, !is_descriptor);
  add(ZCOPY_ROUTE_NV_HOST, true, may_move);
  add(ZCOPY_ROUTE_ALLOC_HOST_PTR, true, may_move);
  add(ZCOPY_ROUTE_ARM_IMPORT, true);
  add(ZCOPY_ROUTE_INTEL_FORCE_HOST, true, host_is_near);
  add(ZCOPY_ROUTE_DEVICE, false, policy.use == ZCOPY_USE_REUSED);
  add(ZCOPY_ROUTE_USE_HOST_PTR, false);
  add(ZCOPY_ROUTE_STAGED, false);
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
  if (id != ZCOPY_ROUTE_STAGED) {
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
  for (const auto& [id, only_in_place] : list) {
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
    if (!verdict.placement) {
      setbacks.add(std::move(verdict.reason));
    } else if (!only_in_place || verdict.placement == ZCOPY_IN_PLACE) {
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
