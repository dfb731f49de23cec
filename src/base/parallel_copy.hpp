// One thread copies host memory at a fraction of the speed at which a GPU can fetch it.
#pragma once

#include <cstddef>

namespace zcopy::core {

// A series of copies on up to `threads` threads, the caller's among them. The others start at the
// first large copy. They stay awake briefly between the copies of a series, and sleep otherwise.
class ParallelCopies {
 public:
  explicit ParallelCopies(size_t threads);
  ParallelCopies(const ParallelCopies&) = delete;
  ~ParallelCopies();

  void copy(std::byte* to, const std::byte* from, size_t bytes) const;

 private:
  size_t threads_;
};

}  // namespace zcopy::core
