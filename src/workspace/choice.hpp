// The one place that chooses how memory reaches a device, and says why.
#pragma once

#include "workspace/workspace.hpp"

namespace zcopy::core {

struct Choice {
  zcopy_route route = ZCOPY_ROUTE_AUTO;
  zcopy_placement placement = ZCOPY_IN_PLACE;
  std::string reason;
};

struct Backing {
  Choice choice;
  std::shared_ptr<void> keep;      // Must live until the driver has let go.
  std::unique_ptr<Memory> memory;  // Null if there are no bytes.
};

void check_size(const Device& device, size_t bytes);

// Throws if the request is too large, or if its policy allows none of the routes that could serve.
Choice choose(Workspace& workspace, const Request& request);

// Chooses and creates. If the driver refuses a route, it takes the next and says so.
Backing make_backing(Workspace& workspace, const Request& request);

}  // namespace zcopy::core
