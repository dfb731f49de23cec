// The Python lines that the calling thread is in, if the program is a Python program.
#pragma once

#include <array>
#include <compare>
#include <string>

namespace zcopy::watch {

struct PythonFunction {
  std::string name;
  std::string file;
  bool is_library;  // It belongs to Python or to an installed package.
};

struct PythonLine {
  const PythonFunction* function = nullptr;
  int number = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy mistakes the comparison with zero.
  auto operator<=>(const PythonLine&) const = default;
};

// The innermost line, and then the program's own if it has any.
using PythonLines = std::array<PythonLine, 4>;

// It takes the interpreter's lock, so hold no Mutex.
PythonLines python_lines();

}  // namespace zcopy::watch
