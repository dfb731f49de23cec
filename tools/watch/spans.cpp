#include "watch/spans.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <xxhash.h>

namespace zcopy::watch {

Rows rect_rows(const size_t* origin, const size_t* region, size_t row_pitch, size_t slice_pitch) {
  if (row_pitch == 0) row_pitch = region[0];
  if (slice_pitch == 0) slice_pitch = row_pitch * region[1];
  return {origin[0] + origin[1] * row_pitch + origin[2] * slice_pitch,
          region[0],
          region[1],
          region[2],
          row_pitch,
          slice_pitch};
}

Rows pixel_rows(const size_t* region, size_t pixel_bytes, bool rows_are_slices, size_t row_pitch,
                size_t slice_pitch) {
  constexpr std::array<size_t, 3> kCorner{};
  const std::array<size_t, 3> bytes{region[0] * pixel_bytes, region[1], region[2]};
  if (rows_are_slices && slice_pitch != 0) row_pitch = slice_pitch;
  return rect_rows(kCorner.data(), bytes.data(), row_pitch, slice_pitch);
}

Spans::Spans(const Rows& rows) {
  for (size_t z = 0; z < rows.slices; ++z) {
    const size_t slice = rows.first + z * rows.slice_pitch;
    if (rows.row_pitch == rows.row_bytes) {
      add({slice, slice + rows.rows * rows.row_bytes});
      continue;
    }
    for (size_t y = 0; y < rows.rows; ++y) {
      add({slice + y * rows.row_pitch, slice + y * rows.row_pitch + rows.row_bytes});
    }
  }
}

void Spans::add(Span span) {
  if (span.begin >= span.end) return;
  if (spans_.empty() || spans_.back().end < span.begin) return spans_.push_back(span);
  const auto first = std::ranges::lower_bound(spans_, span.begin, {}, &Span::end);
  auto last = first;
  for (; last != spans_.end() && last->begin <= span.end; ++last) {
    span = {std::min(span.begin, last->begin), std::max(span.end, last->end)};
  }
  spans_.insert(spans_.erase(first, last), span);
}

Spans& Spans::operator+=(const Spans& other) {
  for (const Span span : other) add(span);
  return *this;
}

Spans Spans::operator-(const Spans& other) const {
  Spans rest;
  for (Span span : spans_) {
    auto cut = std::ranges::upper_bound(other.spans_, span.begin, {}, &Span::end);
    for (; cut != other.end() && cut->begin < span.end; ++cut) {
      rest.add({span.begin, cut->begin});
      span.begin = cut->end;
    }
    rest.add(span);
  }
  return rest;
}

bool Spans::overlaps(const Spans& other) const {
  return std::ranges::any_of(spans_, [&](Span span) {
    const auto after = std::ranges::upper_bound(other.spans_, span.begin, {}, &Span::end);
    return after != other.end() && after->begin < span.end;
  });
}

bool Spans::contains(size_t byte) const {
  const auto after = std::ranges::upper_bound(spans_, byte, {}, &Span::end);
  return after != end() && after->begin <= byte;
}

Spans Spans::shifted(size_t distance) const {
  Spans moved = *this;
  for (Span& span : moved.spans_) span = {span.begin + distance, span.end + distance};
  return moved;
}

size_t Spans::bytes() const {
  size_t total = 0;
  for (const Span span : spans_) total += span.bytes();
  return total;
}

size_t page_size() {
  static const auto size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

Span pages_within(Span addresses) {
  const size_t page = page_size();
  const size_t begin = (addresses.begin + page - 1) / page * page;
  return {begin, std::max(begin, addresses.end / page * page)};
}

bool is_mapped(Span addresses) {
  const size_t begin = addresses.begin / page_size() * page_size();
  return msync(pointer_to(begin), addresses.end - begin, MS_ASYNC) == 0;
}

size_t hash_of(const Spans& addresses) {
  size_t hash = 0;
  for (const Span span : addresses)
    hash = mixed(hash, XXH3_64bits(pointer_to(span.begin), span.bytes()));
  return hash;
}

}  // namespace zcopy::watch
