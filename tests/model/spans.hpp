// Places in the memories that the oracle knows: spans, and rows of them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace zcopy::model {

constexpr int16_t kUndefined = -1;
using Expected = std::vector<int16_t>;

struct Memory {
  Expected expected;
  uint8_t* host = nullptr;  // Where the test can see it without zcopy, if anywhere.
  bool constant = false;    // Its pages, or its file, cannot be written.
  int fd = -1;              // Set for memory that zcopy gets only by importing it.

  // Whether it is one of the test's own blocks, which zcopy gets by their addresses.
  bool is_block() const { return host != nullptr && fd < 0; }
};

// Some bytes of one memory.
struct Span {
  Memory* memory = nullptr;
  size_t offset = 0;
  size_t bytes = 0;

  size_t end() const { return offset + bytes; }
  Span part(size_t first, size_t count) const { return {memory, offset + first, count}; }
  uint8_t* host() const { return memory->host + offset; }
  int16_t* expected() const { return memory->expected.data() + offset; }
  bool operator==(const Span&) const = default;
  bool overlaps(const Span& other) const {
    return memory == other.memory && offset < other.end() && other.offset < end();
  }
  bool contains(const Span& other) const {
    return memory == other.memory && offset <= other.offset && other.end() <= end();
  }
};
using Spans = std::vector<Span>;

inline bool any_overlap(const Spans& some, const Spans& others) {
  return std::ranges::any_of(some, [&](Span one) {
    return std::ranges::any_of(others, [&](Span other) { return one.overlaps(other); });
  });
}

// Whether each byte of `wanted` is in one of the spans.
inline bool covered(const Spans& spans, Span wanted) {
  for (size_t i = 0; i < wanted.bytes; ++i) {
    if (std::ranges::none_of(spans, [&](Span s) { return s.contains(wanted.part(i, 1)); }))
      return false;
  }
  return true;
}

// Rows inside a span: an image, a plane of a frame, a crop, or with one row a plain array.
struct Plane {
  size_t offset = 0;  // Of the row with the lowest address.
  size_t row_bytes = 0;
  size_t rows = 1;
  size_t pitch = 0;
  bool bottom_up = false;
  bool is_staged = false;  // An image that has a cl_mem only inside a run.

  size_t bytes() const { return (rows - 1) * pitch + row_bytes; }
  size_t top() const { return bottom_up ? offset + (rows - 1) * pitch : offset; }
  ptrdiff_t signed_pitch() const { return static_cast<ptrdiff_t>(pitch) * (bottom_up ? -1 : 1); }

  // From the top down.
  Spans rows_in(Span span) const {
    Spans found;
    for (size_t row = 0; row < rows; ++row)
      found.push_back(span.part(offset + row * pitch, row_bytes));
    if (bottom_up) std::ranges::reverse(found);
    return found;
  }
};
using Planes = std::vector<Plane>;

inline Plane one_row(size_t offset, size_t bytes) { return {offset, bytes, 1, bytes}; }

inline Spans rows_of(const Planes& planes, Span span) {
  Spans found;
  for (const Plane& plane : planes) {
    for (const Span& row : plane.rows_in(span)) found.push_back(row);
  }
  return found;
}

}  // namespace zcopy::model
