// The reports of `zcopy advise` and `zcopy check`, each as one page that needs no network.
#pragma once

#include <ostream>

#include "common/json.hpp"

namespace zcopy::page {

// These add the source lines around each "location" in the data's "report".
void write_advice(std::ostream& out, tools::Json data);
void write_findings(std::ostream& out, tools::Json data);

}  // namespace zcopy::page
