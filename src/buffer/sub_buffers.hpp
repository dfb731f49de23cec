// The sub-buffers of one cl_mem, counted by range.
//
// Of two sub-buffers with one origin, NVIDIA's driver crashes if the longer is released first. So
// an unused one stays until all shorter ones at its origin have gone.
#pragma once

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
    return (entries_[{range.offset, range.bytes}] = {std::move(mem), 1}).mem.get();
  }

  void remove(Range range) {
    const auto found = entries_.find({range.offset, range.bytes});
    if (found == entries_.end()) return;
    --found->second.users;
    auto shortest = entries_.lower_bound({range.offset, 0});
    while (shortest != entries_.end() && shortest->first.first == range.offset &&
           shortest->second.users == 0) {
      shortest = entries_.erase(shortest);
    }
  }

  void clear() {
    while (!empty()) entries_.erase(entries_.begin());
  }
  bool empty() const { return entries_.empty(); }

 private:
  struct Entry {
    Mem mem;
    size_t users = 0;
  };
  std::map<std::pair<size_t, size_t>, Entry> entries_;
};

}  // namespace zcopy::core
