// Runs Clang's front end on text, with the files that are built into this library.
#pragma once

#include <clang/Frontend/FrontendAction.h>

#include "instrument/instrument.hpp"

namespace zcopy::instrument {

inline constexpr const char* kBaseHeader = "/zcopy/opencl-c-base.h";
inline constexpr const char* kFullHeader = "/zcopy/opencl-c.h";
inline constexpr const char* kMainFile = "/zcopy/main.cl";

struct Diagnostic {
  std::string file;
  unsigned line;
  std::optional<unsigned> offset;  // In the main file.
  std::string message;
};

struct Invocation {
  std::vector<std::string> arguments;
  std::string folder = "/";
  std::map<std::string, std::string> files;  // With kMainFile.
};

// Adds each error to `errors` as it is found.
void run_frontend(const Invocation& invocation, clang::FrontendAction& action,
                  std::vector<Diagnostic>& errors);

}  // namespace zcopy::instrument
