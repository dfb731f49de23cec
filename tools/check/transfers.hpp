// The rules for commands that move bytes, or hand objects over. They need State::mutex.
#pragma once

#include "check/step.hpp"

namespace zcopy::checker {

void check_transfer(Step& step);
void check_hand_over(Step& step);

}  // namespace zcopy::checker
