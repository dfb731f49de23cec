// The sub-buffers of one cl_mem, counted by range.
//
// NVIDIA's driver crashes if a sub-buffer is destroyed before another that lies inside it. So one
// that has held another stays until clear(), which must then come after the queue's work has ended.
#pragma once

#include <algorithm>
#include <map>

#include "memory/access.hpp"
#include "opencl/handle.hpp"

namespace zcopy::core {

class SubBuffers {
 public:
  SubBuffers() = default;
  SubBuffers(const SubBuffers&) = delete;
  SubBuffers& operator=(const SubBuffers&) = delete;
  ~SubBuffers() { clear(); }

  // Null if there is none for that range yet.
  cl_mem share(Range range) {
    const auto found = entries_.find({range.offset, range.bytes});
    if (found == entries_.end()) return nullptr;
    ++found->second.users;
    return found->second.mem.get();
  }

  cl_mem add(Range range, Mem mem) {
    Entry added{std::move(mem), 1, false};
    auto next = entries_.lower_bound({range.offset - std::min(range.offset, longest_), 0});
    for (; next != entries_.end() && next->first.first < range.end(); ++next) {
      const Range other{next->first.first, next->first.second};
      next->second.holds_another |= other.contains(range);
      added.holds_another |= range.contains(other);
      nested_ |= next->second.holds_another || added.holds_another;
    }
    longest_ = std::max(longest_, range.bytes);
    return (entries_[{range.offset, range.bytes}] = std::move(added)).mem.get();
  }

  void remove(Range range) {
    const auto found = entries_.find({range.offset, range.bytes});
    if (found != entries_.end() && --found->second.users == 0 && !found->second.holds_another) {
      entries_.erase(found);
    }
  }

  // From the last origin to the first, and at each from the shortest to the longest.
  void clear() {
    while (!entries_.empty())
      entries_.erase(entries_.lower_bound({entries_.rbegin()->first.first, 0}));
  }

  bool empty() const { return entries_.empty(); }
  bool nested() const { return nested_; }

 private:
  struct Entry {
    Mem mem;
    size_t users = 0;
    bool holds_another = false;
  };
  std::map<std::pair<size_t, size_t>, Entry> entries_;
  size_t longest_ = 0;
  bool nested_ = false;
};

}  // namespace zcopy::core
