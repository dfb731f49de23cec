// Runs a user's program with the layer in it, for `zcopy check` and `zcopy advise`.
#pragma once

#include <functional>
#include <map>

#include "cli/commands.hpp"
#include "common/json.hpp"

namespace zcopy::cli {

inline constexpr int kFindings = 3;
inline constexpr int kSawNothing = 4;
inline constexpr int kGaps = 5;
inline constexpr int kCannotRun = 127;

using Variables = std::map<std::string, std::string>;

struct Ending {
  int status;             // As a shell would give it.
  size_t processes_left;  // They have the layer in them, and outlive the program.
  uint64_t peak_bytes;    // Of resident memory, in the program or in any one of its children.
};

// Gives each of the layer's records to `take`.
// `other_report` is the path of the report that is wanted besides --json and --html, or is empty.
Ending run_watched(const char* command, const WatchArguments& arguments,
                   const std::string& other_report, Variables variables,
                   const std::function<void(tools::Json)>& take);

// Does nothing for an empty path.
void write_json(const std::string& path, const tools::Json& json);

// Prints the report, as text or JSON. An empty text means that the layer did not load.
void print_report(const char* command, const WatchArguments& arguments, const tools::Json& json,
                  const std::string& text);

}  // namespace zcopy::cli
