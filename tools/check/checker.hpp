// The tool behind `zcopy check`.
#pragma once

#include "watch/tool.hpp"

namespace zcopy::checker {

// Adds the hooks that only the checker needs.
watch::Tool* install(cl_icd_dispatch& table);

}  // namespace zcopy::checker
