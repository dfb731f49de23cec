// Rows of bytes at a fixed distance from each other.
#pragma once

#include <algorithm>

#include "base/range.hpp"

namespace zcopy::core {

struct Rows {
  size_t offset = 0;  // Of the lowest.
  size_t bytes = 0;
  size_t count = 0;
  size_t pitch = 0;  // At least `bytes`.

  static Rows of(Range range) { return {range.offset, range.bytes, 1, range.bytes}; }

  bool operator==(const Rows&) const = default;
  Range span() const { return {offset, count > 0 && bytes > 0 ? (count - 1) * pitch + bytes : 0}; }
  Range row(size_t index) const { return {offset + index * pitch, bytes}; }
  bool has_gaps() const { return count > 1 && pitch > bytes; }
  Rows at(size_t new_offset) const { return {new_offset, bytes, count, pitch}; }

  // Calls `take(Rows)` for what lies inside the range: the rows that are whole, and cut ones.
  template <class Take>
  void clip(Range range, Take take) const {
    if (!span().overlaps(range)) return;
    size_t first = (std::max(range.offset, offset) - offset) / pitch;
    size_t end = std::min(count, (range.end() - 1 - offset) / pitch + 1);
    const auto cut = [&](size_t index) {
      const size_t from = std::max(range.offset, row(index).offset);
      const size_t to = std::min(range.end(), row(index).end());
      if (from < to) take(of({from, to - from}));
    };
    if (!range.contains(row(first))) cut(first++);
    if (first < end && !range.contains(row(end - 1))) cut(--end);
    if (first < end) take(Rows{row(first).offset, bytes, end - first, pitch});
  }

  bool overlaps(const Rows& other) const {
    bool found = false;
    for (size_t i = 0; i < count && !found && span().overlaps(other.span()); ++i)
      other.clip(row(i), [&](const Rows&) { found = true; });
    return found;
  }
};

}  // namespace zcopy::core
