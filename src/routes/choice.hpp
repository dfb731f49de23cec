// Tries the routes that the policy lists, takes the first that serves, and says why.
#pragma once

#include "routes/route.hpp"

namespace zcopy::core {

// Throws if the request is too large, or if its policy allows none of the routes that could serve.
Choice choose(const Site& site, const Request& request);

// Chooses and creates. If the driver refuses a route, it takes the next and says so. The memory is
// null if there are no bytes.
std::pair<Choice, MemoryPtr> make_memory(const Site& site, const Request& request);

}  // namespace zcopy::core
