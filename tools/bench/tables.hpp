// The results of races, as text and as JSON.
#pragma once

#include "bench/heat.hpp"
#include "common/json.hpp"

namespace zcopy::bench {

// A contender's speed-up over write and read, across kernels.
struct Summary {
  double geometric_mean;
  double worst;
  std::string worst_kernel;
};
Summary summary_of(const std::vector<Heat>& heats, std::string_view name);

// A column for each heat, and a row for each contender.
void print_kernels(const std::string& title, const std::vector<Heat>& heats);
void print_heat(const std::string& title, const Heat& heat);

tools::Json json_of(const Heat& heat);
tools::Json summaries_json(const std::vector<Heat>& heats);

}  // namespace zcopy::bench
