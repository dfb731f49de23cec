// Races contenders over a range of kernels and sizes, and prints the results.
#pragma once

#include "bench/contender.hpp"

namespace zcopy::bench {

struct Settings {
  std::vector<size_t> sizes;         // With none it runs from 4 KiB to 24 MiB.
  std::vector<std::string> kernels;  // With none it runs all.
  double seconds = 1;
  int extra_work = 0;
  bool every_mix = false;
  bool json = false;
};

// At each size there is a race for each kernel, and one of all ways to loop on the pointwise
// kernel, which `others` join. Progress goes to standard error.
void compare(const std::string& device, const Settings& settings,
             const std::vector<Entry>& others = {});

// A short race on every kernel: write and read beside default memory, as it is and tuned.
void compare_briefly(const std::string& device);

}  // namespace zcopy::bench
