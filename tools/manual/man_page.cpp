#include "manual/man_page.hpp"

#include "check/report/kinds.hpp"
#include "manual/syntax.hpp"

namespace zcopy::manual {
namespace {

// Left alone, roff would print a hyphen and a curly quote that no shell takes for these.
std::string roff(const std::string& plain) {
  std::string escaped;
  for (const char character : plain) {
    if (character == '\\') {
      escaped += "\\e";
    } else if (character == '-') {
      escaped += "\\-";
    } else if (character == '\'') {
      escaped += "\\(aq";
    } else {
      escaped += character;
    }
  }
  return escaped;
}

std::string bold(const std::string& plain) { return "\\fB" + roff(plain) + "\\fR"; }
std::string italic(const std::string& plain) { return "\\fI" + roff(plain) + "\\fR"; }

// The empty glyph keeps a leading full stop from being read as a request.
std::string text_line(const std::string& plain) { return "\\&" + roff(plain) + "\n"; }

std::string heading_of(const CLI::Option& option) {
  if (option.get_positional()) return italic(option.get_name());
  const std::string names = CLI::detail::join(spellings(option), bold, ", ");
  return takes_value(option) ? names + " " + italic(placeholder(option)) : names;
}

void print_option(const CLI::Option& option, std::ostream& out) {
  out << ".TP\n" << heading_of(option) << '\n' << text_line(option.get_description() + ".");
  const std::vector<std::string> values = choices(option);
  if (!values.empty()) out << "The values are " << CLI::detail::join(values, bold, ", ") << ".\n";
  if (option.get_positional()) return;
  if (option.get_delimiter() == ',') out << "Commas separate several.\n";
  if (option.get_expected_max() > 1) out << "It may be repeated.\n";
}

void print_usage(const CLI::App& command, std::ostream& out) {
  out << bold("zcopy " + command.get_name()) << " [" << italic("options") << ']';
  for (const CLI::Option* positional : positionals(command)) {
    const std::string name = italic(positional->get_name());
    if (positional->get_name() == "program") {
      out << ' ' << bold("--") << ' ' << name << " [" << italic("arguments") << ']';
    } else {
      out << ' ' << (positional->get_required() ? name : "[" + name + "]");
    }
  }
  out << '\n';
}

void print_command(const CLI::App& command, std::ostream& out) {
  out << ".SS " << roff("zcopy " + command.get_name()) << '\n';
  print_usage(command, out);
  out << ".PP\n" << text_line(command.get_description() + ".");
  for (const CLI::Option* positional : positionals(command)) print_option(*positional, out);
  for (const CLI::Option* option : named_options(command)) {
    if (option != command.get_help_ptr()) print_option(*option, out);
  }
}

}  // namespace

void print_reference(const CLI::App& app, std::ostream& out) {
  out << ".SH OPTIONS\n";
  for (const CLI::Option* option : named_options(app)) print_option(*option, out);

  out << ".SH COMMANDS\n";
  for (const CLI::App* command : subcommands(app)) print_command(*command, out);

  out << ".SH FINDINGS\n"
      << "These are the kinds of finding and note of " << bold("zcopy check")
      << ", each with its remedy.\n";
  for (const checker::KindText& kind : checker::kKinds) {
    if (&kind == &checker::kKinds[static_cast<size_t>(checker::Kind::kCheckSkipped)]) continue;
    out << ".TP\n" << bold(kind.id) << '\n' << text_line(kind.fix);
  }
}

}  // namespace zcopy::manual
