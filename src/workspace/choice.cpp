#include "workspace/choice.hpp"

#include <algorithm>
#include <bitset>
#include <vector>

#include "memory/host_block.hpp"

namespace zcopy::core {
namespace {

struct Candidate {
  zcopy_route route;
  bool only_in_place;
};

// Routes without a cl_mem are never candidates, since most callers need one.
std::vector<Candidate> candidates(const Device& device, const Request& request) {
  const Policy& policy = request.policy;
  if (request.source == kClMem) return {{ZCOPY_ROUTE_ADOPTED, false}};
  if (policy.route != ZCOPY_ROUTE_AUTO) return {{policy.route, false}};
  if (request.source == kNew && policy.use == ZCOPY_USE_INTERMEDIATE)
    return {{ZCOPY_ROUTE_DEVICE, false}};
  if (request.source == kHardwareBuffer) return {{ZCOPY_ROUTE_ARM_IMPORT, false}};
  if (policy.force_staging || request.unshareable != nullptr) return {{ZCOPY_ROUTE_STAGED, false}};

  // A discrete GPU reaches host memory across the bus, which pays only for bytes that it uses once.
  const bool used_once = policy.use == ZCOPY_USE_STREAMED || policy.use == ZCOPY_USE_READ_BACK;
  const bool host_is_near = device.unified_memory || policy.require_in_place || used_once;
  std::vector<Candidate> list;
  const auto add = [&](zcopy_route route, bool only_in_place, bool wanted = true) {
    if (wanted) list.push_back({route, only_in_place});
  };
  const bool is_descriptor = request.source == kDescriptor;
  const bool may_move = host_is_near && !request.needs_address;
  add(ZCOPY_ROUTE_KHR_DMA_BUF, true);
  add(ZCOPY_ROUTE_QCOM_HOST_PTR, true);
  // Its hand-overs are free, but on a GPU coherent memory may slow the kernels.
  add(ZCOPY_ROUTE_SVM_BUFFER, true, device.is_cpu && used_once);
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

Choice explained(const Route& route, Verdict verdict, const Request& request,
                 const Setbacks& setbacks) {
  Choice choice{route.id, *verdict.placement, std::move(verdict.reason)};
  if (choice.placement == ZCOPY_IN_PLACE || request.policy.route != ZCOPY_ROUTE_AUTO) return choice;
  if (route.id != ZCOPY_ROUTE_STAGED) {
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

Choice first_fit(Workspace& workspace, const Request& request, Setbacks& setbacks) {
  const std::vector<Candidate> list = candidates(workspace.device(), request);
  for (const auto& [id, only_in_place] : list) {
    const Route& route = *find_route(id);
    if (setbacks.refused[id] || (route.sources(workspace.device()) & request.source) == 0) continue;
    Verdict verdict;
    try {
      verdict = route.judge(workspace.site(), request);
    } catch (const Error& error) {
      if (list.size() == 1) throw;
      verdict.reason = concat("the driver could not be measured: ", error.what());
    }
    if (!verdict.placement) {
      setbacks.add(std::move(verdict.reason));
    } else if (!only_in_place || verdict.placement == ZCOPY_IN_PLACE) {
      return explained(route, std::move(verdict), request, setbacks);
    }
  }
  fail(ZCOPY_ERROR_UNSUPPORTED, "the route '", zcopy_route_name(list.back().route),
       "' cannot serve this memory on ", workspace.device().name,
       setbacks.reasons.empty() ? "" : ": ", setbacks.text(),
       "; `zcopy probe` lists the device's routes");
}

Choice allowed_choice(Workspace& workspace, const Request& request, Setbacks& setbacks) {
  check_size(workspace.device(), request.bytes);
  if (request.bytes == 0)
    return {ZCOPY_ROUTE_AUTO, ZCOPY_IN_PLACE, "the buffer is empty, so nothing moves"};
  Choice choice = first_fit(workspace, request, setbacks);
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

void check_size(const Device& device, size_t bytes) {
  if (bytes > device.max_allocation) {
    fail(ZCOPY_ERROR_TOO_LARGE, bytes, " bytes are more than the limit of ", device.max_allocation,
         " for one buffer on ", device.name, "; split the data over several buffers");
  }
}

Choice choose(Workspace& workspace, const Request& request) {
  Setbacks setbacks;
  return allowed_choice(workspace, request, setbacks);
}

Backing make_backing(Workspace& workspace, const Request& request) {
  Setbacks setbacks;
  for (;;) {
    Backing backing{allowed_choice(workspace, request, setbacks), request.keep, nullptr};
    if (request.bytes == 0) return backing;
    const Choice& choice = backing.choice;
    const Route& route = *find_route(choice.route);
    Request served = request;
    if (request.source == kNew && route.wraps) {
      backing.keep = allocate_host_block(request.bytes);
      served.host = static_cast<std::byte*>(backing.keep.get());
    }
    try {
      backing.memory = route.create(workspace.site(), served, choice.placement);
    } catch (const Error& error) {
      if (choice.route == candidates(workspace.device(), request).back().route) throw;
      setbacks.refused.set(choice.route);
      setbacks.add(concat("the driver refused the route '", zcopy_route_name(choice.route),
                          "': ", error.what()));
      continue;
    }
    if (request.has_contents && choice.placement != ZCOPY_IN_PLACE) {
      workspace.counters().bytes_uploaded += request.bytes;
      if (choice.placement == ZCOPY_STAGED) workspace.counters().bytes_copied += request.bytes;
    }
    return backing;
  }
}

}  // namespace zcopy::core
