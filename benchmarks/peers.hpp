// The benchmark's step in other libraries.
#pragma once

#include "bench/contender.hpp"

namespace zcopy::bench {

Entry boost_entry();
std::vector<Entry> opencv_entries();

}  // namespace zcopy::bench
