// The options of clBuildProgram, sorted by who needs them.
#pragma once

#include <string>
#include <vector>

namespace zcopy::instrument {

struct Options {
  explicit Options(const std::string& text);

  std::string directives;            // -D, -U and -include, as lines of source.
  std::vector<std::string> folders;  // -I
  std::string standard;              // Such as "CL2.0", or empty.
  std::vector<std::string> for_clang;
  std::string for_driver;  // All that still matters once the text is preprocessed.
};

}  // namespace zcopy::instrument
