// The return addresses on the calling thread's stack.
#pragma once

#include <array>
#include <cstddef>

namespace zcopy::watch {

struct Callers {
  std::array<size_t, 32> addresses{};  // Innermost first.
  size_t count = 0;
};

// It takes some microseconds, and may be called from a signal's handler.
Callers unwind();
// The same in a hundredth of the time, if the thread was here a short while ago.
Callers remembered_callers();

}  // namespace zcopy::watch
