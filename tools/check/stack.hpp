// Where in the checked program something happened.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <string>
#include <vector>

namespace zcopy::check {

class Stack {
 public:
  // The callers of the OpenCL function that is running.
  static Stack here();
  // From inside a signal handler, the faulting instruction and its callers.
  static Stack at_fault(size_t instruction);

  // "main (demo.c:12)", innermost first. Not thread-safe.
  std::vector<std::string> describe() const;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy mistakes the comparison with zero.
  auto operator<=>(const Stack&) const = default;

 private:
  std::array<size_t, 16> frames_{};
};

}  // namespace zcopy::check
