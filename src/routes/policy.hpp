// The placement policy: every rule about which placement is worth having. Routes say only what is
// possible, and choice.hpp puts the two together.
//
// Zero-copy is a means. No rule here may make a step slower than plain copies would be.
#pragma once

#include "routes/route.hpp"

namespace zcopy::core::policy {

struct Candidate {
  zcopy_route route;
  std::optional<zcopy_placement> only_as{};  // It is passed over if it gives another placement.
};

// The routes to try for a request, best first.
std::vector<Candidate> candidates(const Device& device, const Request& request);

// Why a placement that a route offers is not taken, or null if it is.
const char* objection(const Device& device, const Request& request, zcopy_route route,
                      zcopy_placement placement);

// Whether the choice counts as a copy for require_in_place.
bool copies(const Request& request, const Choice& choice);

// Giving a pointer a cl_mem of its own often pays only over this many runs: a mirroring driver pins
// the pages. A name that is rebound sooner has its pointers staged, if they are costly to share.
constexpr size_t kRunsToRepayWrapping = 4;
// Whether a cl_mem of the pointer's own costs more, for one run, than a copy through one that is
// kept. `choose` gives what the pointer would get, which takes time to find.
bool is_costly_to_share(const Device& device, const Request& request,
                        const std::function<Choice()>& choose);

// An io's cache of registered pointers. A name gets this many into it at first sight, and later
// ones only if they come back, so that a long pass over one large array does not fill it.
constexpr size_t kCachedAtFirstSight = 16;
constexpr size_t kMostCachedPointers = 1024;
// For the device's copies of the pointers that are not in place.
inline size_t most_cached_bytes(const Device& device) { return device.max_allocation / 4; }

// Whether ordinary memory is better copied to pinned memory than given to the driver's commands. A
// CPU device copies both equally fast.
inline bool stages_through_pinned(const Device& device) { return !device.is_cpu; }

}  // namespace zcopy::core::policy
