// The sub-buffers of one cl_mem, counted by range. It is not thread-safe.
#pragma once

#include <algorithm>
#include <list>
#include <map>
#include <vector>

#include "base/intervals.hpp"
#include "driver/device.hpp"
#include "opencl/queue.hpp"

namespace zcopy::core {

// Some drivers crash if a sub-buffer goes at the wrong moment. For those, an unused one stays until
// collect() finds it safe to release, or until this is destroyed, after all work has ended.
class SubBuffers {
 public:
  explicit SubBuffers(const Device& device)
      : racy_(device.has(Quirk::kSubBufferRace)),
        needs_order_(device.has(Quirk::kNestedSubBuffers)) {}
  SubBuffers(SubBuffers&&) = default;
  ~SubBuffers() {
    while (!entries_.empty()) entries_.pop_front();
  }

  bool must_outlive_work() const {
    if (racy_) return !entries_.empty();
    return needs_order_ && has_overlap();
  }

  // Whether releasing them now would leave the driver to destroy them in an order that it cannot
  // take, since somebody else has one.
  bool must_await_other_holders() const {
    return needs_order_ && std::ranges::any_of(entries_, is_held_elsewhere) && has_overlap();
  }

  // `create` makes the sub-buffer if there is none for that range.
  template <class Create>
  cl_mem add(Range range, Create create) {
    auto found = by_range_.find(range);
    if (found == by_range_.end()) {
      // In this order, a failure leaves neither container changed.
      Entries made;
      made.push_back({range, create()});
      found = by_range_.emplace(range, made.begin()).first;
      entries_.splice(entries_.begin(), made);
    }
    Entry& entry = *found->second;
    ++entry.users;
    return entry.mem.get();
  }

  // `queue` is where kernels may have used it.
  void remove(Range range, const Queue& queue) {
    const auto found = by_range_.find(range);
    if (found == by_range_.end()) return;
    Entry& entry = *found->second;
    --entry.users;
    if (entry.users > 0) return;
    if (!racy_ && !needs_order_) {
      erase(found->second);
      return;
    }
    entry.unused_since = ++removals_;
    // A collection looks at all of them, so it waits until enough have gone to pay for that.
    if (removals_ - marked_ < std::max<size_t>(64, entries_.size() / 4)) return;
    if (marker_ && !has_completed(marker_.get())) return;
    collect();
    marker_ = queue.marker();
    marked_ = removals_;
  }

 private:
  struct Entry {
    Range range;
    Mem mem;
    size_t users = 0;
    size_t unused_since = 0;
  };
  using Entries = std::list<Entry>;
  struct ByOffset {
    bool operator()(Range a, Range b) const {
      return a.offset != b.offset ? a.offset < b.offset : a.bytes < b.bytes;
    }
  };

  static bool is_held_elsewhere(const Entry& entry) {
    return info<cl_uint>(clGetMemObjectInfo, entry.mem.get(), CL_MEM_REFERENCE_COUNT) > 1;
  }

  void erase(Entries::iterator entry) {
    by_range_.erase(entry->range);
    entries_.erase(entry);
  }

  bool has_overlap() const {
    size_t previous_end = 0;
    for (const auto& [range, entry] : by_range_) {
      if (range.offset < previous_end) return true;
      previous_end = range.end();
    }
    return false;
  }

  // Releases those that were unused at the last marker, and that no command holds.
  //
  // Under the quirk nested-sub-buffers, those that overlap must stay to the end. The exception is a
  // prefix of newer ones, as a cache that grows leaves behind.
  void collect() {
    struct Live {
      Range range;
      size_t number;  // From the oldest.
    };
    Intervals<Live> all;
    std::vector<Intervals<Live>::Position> oldest_first;
    for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry)
      oldest_first.push_back(all.insert({entry->range, oldest_first.size()}));

    for (const auto position : oldest_first) {
      const Live mine = position->second;
      const auto keeps_mine = [&](const Live& other) {
        const bool extends =
            other.range.offset == mine.range.offset && other.range.contains(mine.range);
        return other.number < mine.number || !extends;
      };
      const auto entry = by_range_.at(mine.range);
      if (entry->users > 0 || entry->unused_since > marked_) continue;
      if (needs_order_ && all.find(mine.range, keeps_mine) != nullptr) continue;
      if (is_held_elsewhere(*entry)) continue;
      all.erase(position);
      erase(entry);
    }
  }

  bool racy_;         // Any may crash the driver if it goes while a command has it.
  bool needs_order_;  // Those that overlap may, unless all go at once and the newest first.
  Entries entries_;   // The newest comes first.
  std::map<Range, Entries::iterator, ByOffset> by_range_;
  size_t removals_ = 0;
  size_t marked_ = 0;  // How many removals there had been at the marker.
  Event marker_;
};

}  // namespace zcopy::core
