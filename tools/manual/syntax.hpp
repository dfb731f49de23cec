// What the manual page and the completion both read from the command's parser.
#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

namespace zcopy::manual {

// CLI11 hides whatever has an empty group from its help.
inline std::vector<const CLI::App*> subcommands(const CLI::App& command) {
  return command.get_subcommands([](const CLI::App* each) { return !each->get_group().empty(); });
}

inline std::vector<const CLI::Option*> named_options(const CLI::App& command) {
  return command.get_options(
      [](const CLI::Option* each) { return each->nonpositional() && !each->get_group().empty(); });
}

inline std::vector<const CLI::Option*> positionals(const CLI::App& command) {
  return command.get_options([](const CLI::Option* each) { return each->get_positional(); });
}

// Such as -d and --device.
inline std::vector<std::string> spellings(const CLI::Option& option) {
  std::vector<std::string> names;
  for (const std::string& name : option.get_snames()) names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) names.push_back("--" + name);
  return names;
}

inline bool takes_value(const CLI::Option& option) { return option.get_items_expected_max() > 0; }

// Such as FILE. CLI11 appends a colon and a description for each validator.
inline std::string placeholder(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  return type.substr(0, type.find(':'));
}

// The values that CLI::IsMember allows, which it tells only in its description: {one,two}.
inline std::vector<std::string> choices(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const size_t mark = type.find(":{");
  if (mark == std::string::npos) return {};
  const size_t first = mark + 2;
  return CLI::detail::split(type.substr(first, type.find('}', first) - first), ',');
}

}  // namespace zcopy::manual
