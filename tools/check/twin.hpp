// A second kernel object that does what the program's does to its arguments, and nothing else.
#pragma once

#include "check/stage.hpp"

namespace zcopy::checker {

struct Twin {
  cl_kernel kernel;
  bool is_rebuilt;  // If not, what the driver compiles for it also serves the program.
};

// Whether making the twin takes a compilation.
bool needs_rebuilding(cl_kernel kernel);
// Throws Cancelled.
Twin make_twin(Stage& stage, cl_kernel kernel, const std::string& name);

}  // namespace zcopy::checker
