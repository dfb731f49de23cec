// Verifies contenders, races them, and prints their times.
#pragma once

#include "contender.hpp"

namespace zcopy::real_work {

struct Settings {
  // The least time for a race.
  double seconds = 3;
  // Even the shortest race takes long where a step does.
  bool verify_only = false;
  // If it is set, only the contender of that name runs, for that many steps.
  std::string alone;
  int steps = 100;

  // One that will not run is not made, as its memory would hide the peak.
  bool wants(const std::string& name) const { return alone.empty() || alone == name; }
};

// Throws if a result is wrong, before the race or after it. The ratios are to the fastest of the
// stock ways, of which there must be one.
void compare(const Workspace& workspace, const Work& work, const Contenders& contenders,
             const Settings& settings);

}  // namespace zcopy::real_work
