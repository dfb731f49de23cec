// Launches the instrumented version of a kernel in place of the program's.
#pragma once

#include "watch/tool.hpp"

namespace zcopy::checker {

// Hold no Mutex.
cl_int run_launch(const watch::Command& command);
// For a launch that may be replayed at any time, unseen.
void give_up_recorded(const watch::Command& command);

}  // namespace zcopy::checker
