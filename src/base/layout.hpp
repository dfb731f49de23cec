// Which bytes of some memory are meant: an array, a crop, a plane of a frame, or an image.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "base/range.hpp"

namespace zcopy::core {

// What makes rows an OpenCL image.
struct Pixels {
  cl_channel_order order;
  cl_channel_type type;
  size_t bytes;  // Of one pixel.
  // Whether the memory goes on for a whole pitch from the start of the last row.
  bool last_row_is_padded;

  bool operator==(const Pixels&) const = default;
  cl_image_format format() const { return {order, type}; }
};

// Rows of bytes at a fixed distance from each other. A plain array is one row.
struct Layout {
  size_t offset = 0;  // Of the row that is lowest in memory.
  size_t row_bytes = 0;
  size_t rows = 0;
  size_t pitch = 0;        // At least `row_bytes`.
  bool bottom_up = false;  // The picture's top row is the last in memory.
  std::optional<Pixels> pixels{};

  static Layout of(Range range) { return {range.offset, range.bytes, 1, range.bytes}; }

  bool operator==(const Layout&) const = default;
  // Without the gaps between rows.
  size_t bytes() const { return rows * row_bytes; }
  // From the first byte to the last, with the gaps.
  Range span() const { return {offset, bytes() > 0 ? (rows - 1) * pitch + row_bytes : 0}; }
  // The same with the gap after the last row.
  Range padded_span() const { return {offset, rows * pitch}; }
  bool has_gaps() const { return rows > 1 && pitch > row_bytes; }
  // Rows are counted in the order of memory.
  Range row(size_t index) const { return {offset + index * pitch, row_bytes}; }
  Range top_row() const { return row(bottom_up ? rows - 1 : 0); }
  // In pixels. Only an image has one.
  size_t width() const { return row_bytes / pixels->bytes; }

  Layout at(size_t new_offset) const {
    Layout moved = *this;
    moved.offset = new_offset;
    return moved;
  }
  Layout some_rows(size_t first, size_t count) const {
    Layout part = at(row(first).offset);
    part.rows = count;
    return part;
  }
  // The rows that the range reaches into. A gap counts as part of the row before it.
  Layout rows_touching(Range range) const {
    const size_t first = (std::max(range.offset, offset) - offset) / pitch;
    const size_t end = std::min(rows, (range.end() - 1 - offset) / pitch + 1);
    return some_rows(first, end - first);
  }

  // Calls `take(Layout)` for what lies inside the range: once for all the rows that are whole, and
  // once for each row that the range cuts.
  template <class Take>
  void clip(Range range, Take take) const {
    if (!span().overlaps(range)) return;
    const auto take_cut_row = [&](Range cut) {
      if (cut.overlaps(range)) take(of(cut.intersection(range)));
    };
    Layout whole = rows_touching(range);
    if (!range.contains(whole.row(0))) {
      take_cut_row(whole.row(0));
      whole = whole.some_rows(1, whole.rows - 1);
    }
    if (whole.rows > 0 && !range.contains(whole.row(whole.rows - 1))) {
      take_cut_row(whole.row(whole.rows - 1));
      --whole.rows;
    }
    if (whole.rows > 0) take(whole);
  }

  bool overlaps(Range range) const {
    bool found = false;
    clip(range, [&](const Layout&) { found = true; });
    return found;
  }

  bool overlaps(const Layout& other) const {
    if (!span().overlaps(other.span())) return false;
    if (other.offset < offset) return other.overlaps(*this);
    // With one pitch, every row of the other lies between these rows as its first one does.
    const size_t rows_to_try = pitch == other.pitch ? 1 : other.rows;
    for (size_t i = 0; i < rows_to_try; ++i) {
      if (overlaps(other.row(i))) return true;
    }
    return false;
  }
};

using Layouts = std::vector<Layout>;

}  // namespace zcopy::core
