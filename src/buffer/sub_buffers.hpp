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
    size_t first_end = SIZE_MAX;
    return fragile_ && std::ranges::any_of(entries_, [&](const auto& entry) {
             return std::exchange(first_end, entry.first.end()) <= entry.first.end();
           });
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
    if (found == entries_.end() || --found->second.users > 0) return;
    if (!fragile_) return static_cast<void>(entries_.erase(found));
    found->second.unused_since = ++removals_;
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

  // Releases those that were unused at the last marker, that no command holds, and that have no
  // other left inside them.
  void collect() {
    size_t first_kept_end = SIZE_MAX;
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto& [range, entry] = *next;
      const bool goes =
          entry.users == 0 && entry.unused_since <= marked_ && range.end() < first_kept_end &&
          info<cl_uint>(clGetMemObjectInfo, entry.mem.get(), CL_MEM_REFERENCE_COUNT) == 1;
      if (!goes) first_kept_end = std::min(first_kept_end, range.end());
      next = goes ? entries_.erase(next) : std::next(next);
    }
  }

  bool racy_;
  bool fragile_;
  std::map<Range, Entry, InnerFirst> entries_;
  size_t removals_ = 0;
  size_t marked_ = 0;  // How many removals there had been at the marker.
  Event marker_;
};

}  // namespace zcopy::core
