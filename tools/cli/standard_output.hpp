// Whether what a command printed has arrived.
#pragma once

#include <cstdio>
#include <iostream>

#include "common/text.hpp"

namespace zcopy::cli {

inline void require_output_written() {
  // The C stream is shared with drivers, which may have met the error first.
  if (std::cout.flush() && std::ferror(stdout) == 0) return;
  tools::refuse(
      "the standard output cannot be written; check where it goes, the disk and `ulimit -f`");
}

}  // namespace zcopy::cli
