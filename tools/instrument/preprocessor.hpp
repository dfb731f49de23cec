// Expands a program's own macros and includes, so that each access stands in the text by itself.
//
// OpenCL's macros stay as they are, since their values are the driver's. Conditions on macros of
// the driver's are decided from a guess, which the driver is then made to confirm.
#pragma once

#include "instrument/instrument.hpp"

namespace zcopy::instrument {

struct Line {
  std::string file;
  unsigned number;
  std::string code;
};

struct Flat {
  std::string text;
  std::vector<Line> lines;  // Where each line of the text came from.
  // Directives that fail on a driver whose macros would have given another text.
  std::string assumptions;
  std::map<std::string, std::string> files;
  std::string error;  // Why the text is of no use.
};

Flat preprocess(const Source& source, const Target& target);
bool learn_macros(const std::string& log, Macros& macros);

// The arguments with which Clang takes the target for that device.
std::vector<std::string> arguments_for(const Target& target, const std::string& standard);

}  // namespace zcopy::instrument
