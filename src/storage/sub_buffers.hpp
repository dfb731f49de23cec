// The sub-buffers of one cl_mem, counted by range. It is not thread-safe.
#pragma once

#include <algorithm>
#include <map>

#include "base/range.hpp"
#include "driver/device.hpp"
#include "opencl/queue.hpp"

namespace zcopy::core {

// Some drivers crash if a sub-buffer goes at the wrong moment. For those, an unused one stays until
// collect() finds it safe to release, or until this is destroyed, after all work has ended.
class SubBuffers {
 public:
  explicit SubBuffers(const Device& device)
      : racy_(device.has(Quirk::kSubBufferRace)),
        fragile_(racy_ || device.has(Quirk::kNestedSubBuffers)) {}
  SubBuffers(SubBuffers&&) = default;
  ~SubBuffers() {
    while (!entries_.empty()) entries_.erase(entries_.begin());
  }

  bool must_outlive_work() const {
    if (racy_) return !entries_.empty();
    return fragile_ && has_nested();
  }

  // `create` makes the sub-buffer if there is none for that range.
  template <class Create>
  cl_mem add(Range range, Create create) {
    auto found = entries_.find(range);
    if (found == entries_.end()) found = entries_.emplace(range, Entry{create()}).first;
    ++found->second.users;
    return found->second.mem.get();
  }

  // `queue` is where kernels may have used it.
  void remove(Range range, const Queue& queue) {
    const auto found = entries_.find(range);
    if (found == entries_.end()) return;
    --found->second.users;
    if (found->second.users > 0) return;
    if (!fragile_) {
      entries_.erase(found);
      return;
    }
    found->second.unused_since = ++removals_;
    // A collection looks at all of them, so it waits until enough have gone to pay for that.
    if (removals_ - marked_ < std::max<size_t>(64, entries_.size() / 4)) return;
    if (marker_ && !has_completed(marker_.get())) return;
    collect();
    marker_ = queue.marker();
    marked_ = removals_;
  }

 private:
  struct Entry {
    Mem mem;
    size_t users = 0;
    size_t unused_since = 0;
  };
  // A range comes before every range that it lies inside.
  struct InnerFirst {
    bool operator()(Range a, Range b) const {
      return a.offset != b.offset ? a.offset > b.offset : a.bytes < b.bytes;
    }
  };

  bool has_nested() const {
    size_t previous_end = SIZE_MAX;
    for (const auto& [range, entry] : entries_) {
      if (previous_end <= range.end()) return true;
      previous_end = range.end();
    }
    return false;
  }

  // Releases those that were unused at the last marker, that no command holds, and that have no
  // other left inside them.
  void collect() {
    size_t first_kept_end = SIZE_MAX;
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto& [range, entry] = *next;
      const bool was_unused = entry.users == 0 && entry.unused_since <= marked_;
      const bool has_inner = first_kept_end <= range.end();
      if (was_unused && !has_inner &&
          info<cl_uint>(clGetMemObjectInfo, entry.mem.get(), CL_MEM_REFERENCE_COUNT) == 1) {
        next = entries_.erase(next);
      } else {
        first_kept_end = std::min(first_kept_end, range.end());
        ++next;
      }
    }
  }

  bool racy_;     // Any may crash the driver if it goes while a command has it.
  bool fragile_;  // Some may.
  std::map<Range, Entry, InnerFirst> entries_;
  size_t removals_ = 0;
  size_t marked_ = 0;  // How many removals there had been at the marker.
  Event marker_;
};

}  // namespace zcopy::core
