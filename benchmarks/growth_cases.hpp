// Work on many objects of one kind. growth.cpp times it, and tests/growth counts it.
#pragma once

#include <vector>
#include <zcopy/zcopy.hpp>

namespace zcopy::bench {

struct GrowthCase {
  const char* name;
  // Makes, uses and releases `count` objects.
  void (*work)(const Workspace& workspace, size_t count);
};

std::vector<GrowthCase> growth_cases();

}  // namespace zcopy::bench
