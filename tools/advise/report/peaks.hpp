// The peaks of a program's memory, what made them up, and what would be left of them.
#pragma once

#include "advise/report/rows.hpp"

namespace zcopy::advise {

// Whether some device has memory of its own. If none has, "device memory" is the objects' part of
// the host's.
bool has_device_memory(const Run& run);

// The report's "memory".
Json describe_peaks(const Run& run, const Rows& rows);
// Both kinds of memory over time, for the page.
Json describe_history(const Run& run);

}  // namespace zcopy::advise
