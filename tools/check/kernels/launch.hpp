// Launches the instrumented version of a kernel in place of the program's.
#pragma once

#include "watch/tool.hpp"

namespace zcopy::checker {

// Hold no Mutex.
cl_int run_launch(const watch::Command& command);

}  // namespace zcopy::checker
