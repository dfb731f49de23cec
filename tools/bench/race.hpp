// Times several contenders against each other, fairly.
#pragma once

#include <functional>
#include <vector>

namespace zcopy::bench {

struct Timing {
  double median_us;
  // Half the interquartile range of the contender's turns, as a share of the median.
  double noise;
};

// Contenders take short turns in a shuffled order, so that a change in the machine's speed hits all
// alike. The first step of each turn warms the caches, and counts only if it is long.
std::vector<Timing> race(const std::vector<std::function<void()>>& steps, double seconds);

}  // namespace zcopy::bench
