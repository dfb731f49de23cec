// A kernel's arguments that come from the command line.
#pragma once

#include "cli/signature.hpp"

namespace zcopy::cli {

// Reads "2,3", "2x3", "(2, 3)" or "()".
std::vector<size_t> parse_sizes(const char* option, const std::string& given);

// Converts the text to the parameter's type, or throws. Keep the result until the launch.
[[nodiscard]] cl::Sampler set_value(cl::Kernel& kernel, const Parameter& parameter,
                                    const std::string& value);

}  // namespace zcopy::cli
