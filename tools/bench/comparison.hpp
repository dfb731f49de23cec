// Races contenders over a range of sizes, and prints the results.
#pragma once

#include "bench/step.hpp"

namespace zcopy::bench {

struct Settings {
  std::vector<size_t> sizes;  // With none it runs from 4 KiB to 256 MiB.
  double seconds = 1;
  int extra_work = 0;
  bool json = false;
};

// Raw OpenCL, then `others`, then zcopy. Progress goes to standard error.
void compare(const std::string& device, const Settings& settings,
             const std::vector<Entry>& others = {});

}  // namespace zcopy::bench
