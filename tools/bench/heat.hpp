// One race: some contenders on one workload, with every result verified.
#pragma once

#include "bench/contender.hpp"
#include "bench/race.hpp"

namespace zcopy::bench {

struct Result {
  std::string name;
  Timing timing;          // Of one frame.
  std::string placement;  // For zcopy's contenders.
  std::string form;       // The fastest, for a contender that has several.
};

struct Heat {
  std::string kernel;
  std::vector<Result> results;

  // Zero if it did not take part.
  double time_of(std::string_view name) const;
  // Over write and read.
  double speed_up_of(std::string_view name) const { return time_of(kWriteAndRead) / time_of(name); }
};

// Throws if a contender's result is wrong.
Heat run_heat(const Rig& rig, const Kernel& kernel, size_t bytes, const std::vector<Entry>& entries,
              double seconds);

}  // namespace zcopy::bench
