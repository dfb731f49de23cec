// Where the checker may write bytes of its own. What it wrote to a shared mapping would reach a
// file or another process at once, and nothing could take that back after SIGKILL.
#pragma once

#include "watch/spans.hpp"

namespace zcopy::checker {

// Those of the addresses that Linux lists as privately mapped.
watch::Spans private_memory_in(const watch::Spans& addresses);

}  // namespace zcopy::checker
