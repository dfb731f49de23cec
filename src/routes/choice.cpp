#include "routes/choice.hpp"

#include <algorithm>
#include <bitset>
#include <vector>

#include "memory/aliased_memory.hpp"
#include "routes/policy.hpp"

namespace zcopy::core {
namespace {

using policy::Candidate;
using policy::candidates;

// Routes that the driver has refused, and what went wrong with better ones.
struct RoutesPassedOver {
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
                 const RoutesPassedOver& passed_over) {
  Choice choice{id, *verdict.placement, std::move(verdict.reason)};
  if (choice.placement == ZCOPY_IN_PLACE || request.policy.route != ZCOPY_ROUTE_AUTO) return choice;
  if (choice.placement == request.policy.preferred && request.unshareable == nullptr) {
    choice.reason = "tuning chose this placement, or it was set for the name";
  } else if (id != ZCOPY_ROUTE_STAGED) {
    if (!passed_over.reasons.empty())
      choice.reason = concat(passed_over.text(), "; instead, ", choice.reason);
  } else if (request.policy.force_staging) {
    choice.reason =
        "staging is forced; clear force_staging and ZCOPY_FORCE_STAGING to share the memory";
  } else {
    choice.reason = request.unshareable != nullptr ? request.unshareable : passed_over.text();
  }
  return choice;
}

Choice first_fit(const Site& site, const Request& request, RoutesPassedOver& passed_over) {
  const std::vector<Candidate> list = candidates(site.device, request);
  for (const auto& [id, only_as] : list) {
    const Route& route = *find_route(id);
    if (passed_over.refused[id] || !request.is(route.sources(site.device))) continue;
    Verdict verdict;
    try {
      verdict = route.judge(site, request);
    } catch (const Error& error) {
      if (list.size() == 1) throw;
      verdict.reason = concat("the driver could not be measured: ", error.what());
    }
    if (verdict.placement) {
      if (const char* objection = policy::objection(site.device, request, id, *verdict.placement))
        verdict = {std::nullopt, objection};
    }
    if (!verdict.placement) {
      passed_over.add(std::move(verdict.reason));
    } else if (!only_as || verdict.placement == only_as) {
      return explained(id, std::move(verdict), request, passed_over);
    }
  }
  fail(ZCOPY_ERROR_UNSUPPORTED, "the route '", zcopy_route_name(list.back().route),
       "' cannot serve this memory on ", site.device.name, passed_over.reasons.empty() ? "" : ": ",
       passed_over.text(), "; `zcopy probe` lists the device's routes");
}

Choice allowed_choice(const Site& site, const Request& request, RoutesPassedOver& passed_over) {
  site.device.check_size(request.bytes);
  if (request.bytes == 0)
    return {ZCOPY_ROUTE_AUTO, ZCOPY_IN_PLACE, "the buffer is empty, so nothing moves"};
  Choice choice = first_fit(site, request, passed_over);
  if (request.policy.require_in_place && policy::copies(request, choice)) {
    fail(ZCOPY_ERROR_NOT_IN_PLACE,
         "require_in_place is set, but the bytes would be copied: ", choice.reason);
  }
  return choice;
}

// The same request at its second address, if it has one and would be in place there.
std::optional<Request> through_alias(const Site& site, const Request& request) {
  if (!request.alias) return std::nullopt;
  Request aliased = request;
  aliased.host = static_cast<std::byte*>(request.alias.get());
  aliased.keep = std::move(aliased.alias);
  aliased.unshareable = nullptr;
  if (choose(site, aliased).placement != ZCOPY_IN_PLACE) return std::nullopt;
  return aliased;
}

bool has_route_left(const Site& site, const Request& request, const RoutesPassedOver& passed_over) {
  const std::vector<Candidate> list = candidates(site.device, request);
  // The last is the one that serves when nothing else does.
  if (passed_over.refused[list.back().route]) return false;
  return std::ranges::any_of(list, [&](const Candidate& next) {
    return !passed_over.refused[next.route] &&
           request.is(find_route(next.route)->sources(site.device));
  });
}

MemoryPtr create_memory(const Site& site, const Request& request, const Choice& choice) {
  const Route& route = *find_route(choice.route);
  Request served = request;
  if (request.is(kNew) && route.wraps) {
    served.keep = allocate_host_block(request.bytes);
    served.host = static_cast<std::byte*>(served.keep.get());
  }
  const CpuAccess first_copy = request.cpu_access(false);
  MemoryPtr memory = route.create(site, served, choice.placement);
  if (!memory->keep) memory->keep = std::move(served.keep);
  if (request.has_contents) site.counters.uploaded(choice.placement, request.bytes);
  return memory;
}

}  // namespace

Choice choose(const Site& site, const Request& request) {
  if (const auto aliased = through_alias(site, request)) return choose(site, *aliased);
  RoutesPassedOver passed_over;
  return allowed_choice(site, request, passed_over);
}

std::pair<Choice, MemoryPtr> make_memory(const Site& site, const Request& request) {
  if (const auto aliased = through_alias(site, request)) {
    auto [choice, memory] = make_memory(site, *aliased);
    return {std::move(choice), std::make_unique<AliasedMemory>(std::move(memory), request.host)};
  }
  for (RoutesPassedOver passed_over;;) {
    Choice choice = allowed_choice(site, request, passed_over);
    if (request.bytes == 0) return {std::move(choice), nullptr};
    try {
      MemoryPtr memory = create_memory(site, request, choice);
      if (choice.placement == ZCOPY_IN_PLACE) site.device.tell_adviser_in_place(memory->mem());
      return {std::move(choice), std::move(memory)};
    } catch (const Error& error) {
      passed_over.refused.set(choice.route);
      if (!has_route_left(site, request, passed_over)) throw;
      passed_over.add(concat("the driver refused the route '", find_route(choice.route)->name,
                             "': ", error.what()));
    }
  }
}

}  // namespace zcopy::core
