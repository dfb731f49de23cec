// One thread copies host memory at a fraction of the speed at which a GPU can fetch it.
#pragma once

#include <cstddef>

namespace zcopy::core {

// A series of copies on up to `threads` threads, the caller's among them. The others wake as a
// large series starts, stay awake briefly after each copy, and sleep otherwise.
class ParallelCopies {
 public:
  ParallelCopies(size_t threads, size_t all_bytes);
  ParallelCopies(const ParallelCopies&) = delete;

  // `for_device` says that no processor will read the target, so that it need not be cached.
  void copy(std::byte* to, const std::byte* from, size_t bytes, bool for_device = false) const;

 private:
  size_t threads_;
};

}  // namespace zcopy::core
