// The adviser's report, as JSON and as text.
#pragma once

#include "advise/report/rows.hpp"

namespace zcopy::advise {

Json describe_run(const Run& run, const Rows& rows);
std::string report_text(const Json& report);

}  // namespace zcopy::advise
