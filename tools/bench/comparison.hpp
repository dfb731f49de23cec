// Races contenders over a range of sizes, and prints the results.
#pragma once

#include "bench/step.hpp"

namespace zcopy::bench {

// With no sizes it runs from 4 KiB to 256 MiB. Progress goes to standard error.
void compare(const Rig& rig, const std::vector<Entry>& entries, std::vector<size_t> sizes,
             double seconds, bool json);

}  // namespace zcopy::bench
