// The parts of the manual page that come from the command's parser.
#pragma once

#include <CLI/CLI.hpp>
#include <ostream>

namespace zcopy::manual {

// Prints the sections OPTIONS, COMMANDS and FINDINGS in roff, for zcopy.1.in to include.
void print_reference(const CLI::App& app, std::ostream& out);

}  // namespace zcopy::manual
