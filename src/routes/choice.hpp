// The one place that chooses how memory reaches a device, and says why.
#pragma once

#include "routes/route.hpp"

namespace zcopy::core {

struct Choice {
  zcopy_route route = ZCOPY_ROUTE_AUTO;
  zcopy_placement placement = ZCOPY_IN_PLACE;
  std::string reason;
};

// Throws if the request is too large, or if its policy allows none of the routes that could serve.
Choice choose(const Site& site, const Request& request);

// Chooses and creates. If the driver refuses a route, it takes the next and says so. The memory is
// null if there are no bytes.
std::pair<Choice, MemoryPtr> make_memory(const Site& site, const Request& request);

}  // namespace zcopy::core
