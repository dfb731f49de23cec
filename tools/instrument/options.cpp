#include "instrument/options.hpp"

#include <algorithm>
#include <cctype>

#include "common/text.hpp"

namespace zcopy::instrument {
namespace {

// Double quotes keep spaces in a word, as the specification says of -I.
std::vector<std::string> words_of(const std::string& text) {
  std::vector<std::string> words(1);
  bool is_quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.compare(i, 2, "\\\"") == 0) {
      words.back() += text[++i];
    } else if (text[i] == '"') {
      is_quoted = !is_quoted;
    } else if (is_quoted || std::isspace(static_cast<unsigned char>(text[i])) == 0) {
      words.back() += text[i];
    } else {
      words.emplace_back();
    }
  }
  std::erase(words, "");
  return words;
}

std::string definition_of(std::string macro) {
  const size_t equals = macro.find('=');
  if (equals == std::string::npos) return tools::text("#define ", macro, " 1\n");
  macro[equals] = ' ';
  return tools::text("#define ", macro, '\n');
}

}  // namespace

Options::Options(const std::string& text) {
  const std::vector<std::string> words = words_of(text);
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    // A value follows its option, in the same word or the next.
    const auto take_value = [&](size_t length) {
      return word.size() == length && i + 1 < words.size() ? words[++i] : word.substr(length);
    };
    if (word.starts_with("-D")) {
      directives += definition_of(take_value(2));
    } else if (word.starts_with("-U")) {
      directives += tools::text("#undef ", take_value(2), '\n');
    } else if (word.starts_with("-I")) {
      folders.push_back(take_value(2));
    } else if (word == "-include") {
      directives += tools::text("#include \"", take_value(word.size()), "\"\n");
    } else if (word != "-Werror" && word != "-w" && word != "-cl-opt-disable") {
      // Unoptimised, the work-items' state would overflow the stack of a CPU driver's thread.
      for_driver += word + ' ';
    }
    if (word.starts_with("-cl-std=")) standard = word.substr(word.find('=') + 1);
    if (word == "-cl-fast-relaxed-math" || word == "-cl-finite-math-only" ||
        word == "-cl-single-precision-constant")
      for_clang.push_back(word);
  }
  for_driver += "-w";
  // This Clang knows no later one. What a later one adds is then an unknown function to it.
  if (standard.starts_with("CL3.")) standard = "CL3.0";
}

}  // namespace zcopy::instrument
