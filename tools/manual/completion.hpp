// Answers the scripts in shells/, which know nothing of the options themselves.
#pragma once

#include <CLI/CLI.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace zcopy::manual {

// `words` are those after the command's name, up to the cursor. The last is the one to complete,
// and may be empty. In --option=value, the answer is about the value alone.
//
// The first line of the answer says what belongs there:
//   files, folders  The shell lists those.
//   program         The shell completes what follows -- as a command line of its own.
//   words           Each further line is a candidate, a tab, and its description.
void print_completions(const CLI::App& app, std::vector<std::string> words, std::ostream& out);

}  // namespace zcopy::manual
