// A run's calls and commands, for Perfetto and for the page.
#pragma once

#include <ostream>

#include "advise/report/rows.hpp"

namespace zcopy::advise {

// In Chrome's format.
void write_trace(std::ostream& out, const Run& run, const Rows& rows);
// In a long run, neighbours are joined, so that a browser can hold the result.
Json describe_timeline(const Run& run, const Rows& rows);

}  // namespace zcopy::advise
