// The checker's report in SARIF 2.1.0, which code hosts show beside the source.
#pragma once

#include "common/json.hpp"

namespace zcopy::cli {

tools::Json sarif_of(const tools::Json& report);

}  // namespace zcopy::cli
