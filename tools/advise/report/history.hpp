// A program's memory over time.
#pragma once

#include <map>
#include <vector>

#include "advise/records.hpp"

namespace zcopy::advise {

struct Level {
  uint64_t bytes = 0;
  std::map<size_t, uint64_t> by_site{};  // The largest parts.
};

// The highest readings of a stretch of time, which starts where the one before ends.
struct Moment {
  uint64_t time = 0;  // Of its end.
  uint64_t resident_bytes = 0;
  uint64_t file_bytes = 0;
  std::array<Level, kGauges> levels{};

  uint64_t host_bytes() const { return resident_bytes + levels[kInShared].bytes; }
  // The objects in the host's memory.
  Level in_host() const;
};

struct History {
  uint64_t start = 0;
  std::vector<Moment> moments{};

  uint64_t nanoseconds() const { return moments.empty() ? 0 : moments.back().time - start; }
  // Joins neighbouring moments, so that about that many are left. Each peak stays.
  void thin(size_t count);
};

// The sum of several processes' memory.
History combine(const std::vector<const History*>& histories);

}  // namespace zcopy::advise
