// Where in the checked program something happened.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <string>
#include <vector>

#include "watch/python_lines.hpp"

namespace zcopy::watch {

struct Frame {
  std::string text;  // Such as "main (demo.c:12)".
  std::string file;  // Empty unless it is the program's own source.
  int line = 0;
};

class Stack {
 public:
  // The callers of the OpenCL function that is running. Hold no Mutex.
  static Stack here();
  // From inside a signal handler, the faulting instruction and its callers.
  static Stack at_fault(size_t instruction);

  // Innermost first. These two are not thread-safe.
  std::vector<Frame> frames() const;
  std::vector<std::string> describe() const;

  size_t hash() const;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy mistakes the comparison with zero.
  auto operator<=>(const Stack&) const = default;

 private:
  std::array<size_t, 16> callers_{};
  PythonLines python_{};
};

}  // namespace zcopy::watch
