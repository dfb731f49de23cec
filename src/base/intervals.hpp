// Values kept by byte range. The ranges may overlap, and finding those that meet a range takes
// logarithmic time, since ranges of like length are kept together and in order.
#pragma once

#include <algorithm>
#include <bit>
#include <map>

#include "base/range.hpp"

namespace zcopy::core {

// T has a member `range`, which must not change.
template <class T>
class Intervals {
  using Entries = std::multimap<std::pair<size_t, size_t>, T>;

 public:
  using Position = typename Entries::iterator;

  Position insert(T value) {
    const Range range = value.range;
    return entries_.emplace(std::pair(std::bit_width(range.bytes), range.offset), std::move(value));
  }
  void erase(Position position) { entries_.erase(position); }
  bool empty() const { return entries_.empty(); }

  // The first value that overlaps the range and that `accept` takes, or null.
  template <class Accept>
  T* find(Range range, Accept accept) {
    for (auto next = entries_.begin(); next != entries_.end();) {
      const size_t width = next->first.first;
      const size_t longest = width > 0 ? SIZE_MAX >> (8 * sizeof(size_t) - width) : 0;
      for (next = entries_.lower_bound({width, range.offset - std::min(range.offset, longest)});
           next != entries_.end() && next->first < std::pair(width, range.end()); ++next) {
        if (next->second.range.overlaps(range) && accept(next->second)) return &next->second;
      }
      next = entries_.lower_bound({width + 1, 0});
    }
    return nullptr;
  }
  T* find(Range range) {
    return find(range, [](const T&) { return true; });
  }
  template <class Visit>
  void for_each(Range range, Visit visit) {
    find(range, [&](T& value) {
      visit(value);
      return false;
    });
  }

 private:
  Entries entries_;
};

}  // namespace zcopy::core
