// The check that remains for a kernel that is not instrumented. It runs once, as it must, but on
// copies of its buffers that have margins, and a margin that has changed shows a stray write.
#pragma once

#include "check/kernels/operands.hpp"

namespace zcopy::checker {

// The operands that can be replaced unnoticed. Needs State::mutex.
std::vector<Operand> fit_for_margins(const Step& step, const std::vector<Operand>& operands);

// Launches the kernel and waits for it. Hold no Mutex.
cl_int launch_with_margins(const Step& step, Kernel kernel, const std::vector<Operand>& chosen,
                           cl_event* event);

}  // namespace zcopy::checker
