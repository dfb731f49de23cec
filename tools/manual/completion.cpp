#include "manual/completion.hpp"

#include <algorithm>

#include "check/report/kinds.hpp"
#include "manual/syntax.hpp"

namespace zcopy::manual {
namespace {

// What the words before the cursor have settled.
struct Position {
  const CLI::App* command;
  const CLI::Option* open_option = nullptr;  // The next word would be its value.
  size_t positionals_given = 0;
};

Position position_after(const CLI::App& app, const std::vector<std::string>& words) {
  Position at{&app};
  for (const std::string& word : words) {
    if (word.starts_with('-')) {
      // This finds nothing for --option=value, which needs no further word either.
      const CLI::Option* option = at.command->get_option_no_throw(word);
      at.open_option = option != nullptr && takes_value(*option) ? option : nullptr;
    } else if (at.open_option != nullptr) {
      if (!at.open_option->get_allow_extra_args()) at.open_option = nullptr;
    } else {
      const auto named = at.command->get_subcommands(
          [&](const CLI::App* subcommand) { return subcommand->check_name(word); });
      if (named.empty()) {
        ++at.positionals_given;
      } else {
        at = Position{named.front()};
      }
    }
  }
  return at;
}

// These two take more than can be listed, such as patterns, so the parser has no choices for them.
std::vector<std::string> suggestions(const CLI::Option& option) {
  if (placeholder(option) == "DEVICE") return {"accelerator", "cpu", "gpu"};
  if (placeholder(option) == "KIND") {
    std::vector<std::string> kinds;
    kinds.reserve(checker::kKinds.size());
    for (const checker::KindText& kind : checker::kKinds) kinds.emplace_back(kind.id);
    return kinds;
  }
  return choices(option);
}

void offer(const std::string& candidate, const std::string& description, const std::string& typed,
           std::ostream& out) {
  if (candidate.starts_with(typed)) out << candidate << '\t' << description << '\n';
}

void complete_value(const CLI::Option& option, const std::string& typed, std::ostream& out) {
  const std::string type = placeholder(option);
  if (type == "FOLDER") {
    out << "folders\n";
    return;
  }
  if (type == "FILE" || type == "[FILE]" || type == "PATH" || type.ends_with(".npy")) {
    out << "files\n";
    return;
  }
  out << "words\n";
  // In a list such as a,b,c only the last item is still open.
  const size_t delimiter = typed.rfind(option.get_delimiter());
  const std::string earlier = delimiter == std::string::npos ? "" : typed.substr(0, delimiter + 1);
  for (const std::string& value : suggestions(option)) offer(earlier + value, "", typed, out);
}

bool runs_a_program(const CLI::App& command) {
  return command.get_option_no_throw("program") != nullptr;
}

void complete_option(const CLI::App& command, const std::string& typed, std::ostream& out) {
  const size_t equals = typed.find('=');
  if (equals != std::string::npos) {
    const CLI::Option* option = command.get_option_no_throw(typed.substr(0, equals));
    if (option != nullptr) return complete_value(*option, typed.substr(equals + 1), out);
  }
  out << "words\n";
  for (const CLI::Option* option : named_options(command)) {
    for (const std::string& name : spellings(*option))
      offer(name, option->get_description(), typed, out);
  }
  if (runs_a_program(command)) offer("--", "The program and its arguments follow", typed, out);
}

void complete_argument(const Position& at, const std::string& typed, std::ostream& out) {
  const auto commands = subcommands(*at.command);
  const auto expected = positionals(*at.command);
  if (!commands.empty()) {
    out << "words\n";
    for (const CLI::App* command : commands)
      offer(command->get_name(), command->get_description(), typed, out);
  } else if (runs_a_program(*at.command) && !typed.empty()) {
    out << "files\n";
  } else if (!runs_a_program(*at.command) && at.positionals_given < expected.size()) {
    complete_value(*expected[at.positionals_given], typed, out);
  } else {
    complete_option(*at.command, typed, out);
  }
}

}  // namespace

void print_completions(const CLI::App& app, std::vector<std::string> words, std::ostream& out) {
  if (words.empty()) words.emplace_back();
  const std::string typed = words.back();
  words.pop_back();

  const bool has_dashes = std::ranges::find(words, "--") != words.end();
  words.erase(std::ranges::find(words, "--"), words.end());
  const Position at = position_after(app, words);
  if (has_dashes) {
    out << (runs_a_program(*at.command) ? "program\n" : "files\n");
  } else if (typed.starts_with('-')) {
    complete_option(*at.command, typed, out);
  } else if (at.open_option != nullptr) {
    complete_value(*at.open_option, typed, out);
  } else {
    complete_argument(at, typed, out);
  }
}

}  // namespace zcopy::manual
