// The tool behind `zcopy advise`. It measures a program's transfers and changes none of its memory.
#pragma once

#include "watch/tool.hpp"

namespace zcopy::advise {

// Adds the hooks that only the adviser needs.
watch::Tool* install(cl_icd_dispatch& table);

}  // namespace zcopy::advise
