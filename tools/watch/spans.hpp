// A set of byte offsets or addresses, kept as sorted, disjoint spans.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace zcopy::watch {

struct Span {
  size_t begin;
  size_t end;

  size_t bytes() const { return end - begin; }
  bool overlaps(Span other) const { return begin < other.end && other.begin < end; }
  bool operator==(const Span&) const = default;
};

// Rows of bytes, as in an image region or a rectangular copy.
struct Rows {
  size_t first = 0;
  size_t row_bytes = 0;
  size_t rows = 1;
  size_t slices = 1;
  size_t row_pitch = 0;
  size_t slice_pitch = 0;
};

// The rows of a rectangular read, write or copy.
Rows rect_rows(const size_t* origin, const size_t* region, size_t row_pitch, size_t slice_pitch);

// The host's rows in a read or write of an image. A 1D array's rows are its slices.
Rows pixel_rows(const size_t* region, size_t pixel_bytes, bool rows_are_slices, size_t row_pitch,
                size_t slice_pitch);

class Spans {
 public:
  Spans() = default;
  Spans(size_t begin, size_t bytes) { add({begin, begin + bytes}); }
  explicit Spans(const Rows& rows);

  void add(Span span);
  Spans& operator+=(const Spans& other);
  Spans operator-(const Spans& other) const;
  Spans operator&(const Spans& other) const { return *this - (*this - other); }
  bool operator==(const Spans&) const = default;

  bool overlaps(const Spans& other) const;
  bool contains(size_t byte) const;
  bool covers(const Spans& other) const { return (other - *this).empty(); }
  // Every span moved by `distance`, which may be a negated size.
  Spans shifted(size_t distance) const;

  bool empty() const { return spans_.empty(); }
  size_t bytes() const;
  size_t count() const { return spans_.size(); }
  Span hull() const { return empty() ? Span{} : Span{spans_.front().begin, spans_.back().end}; }
  auto begin() const { return spans_.begin(); }
  auto end() const { return spans_.end(); }

 private:
  std::vector<Span> spans_;
};

inline Spans all_addresses() { return {0, SIZE_MAX}; }

inline size_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
// NOLINTNEXTLINE(performance-no-int-to-ptr)
inline char* pointer_to(size_t address) { return reinterpret_cast<char*>(address); }

// The largest power of two that divides it.
inline size_t alignment_of(size_t address) { return address & (~address + 1); }

size_t page_size();
// The whole pages within the addresses.
Span pages_within(Span addresses);
bool is_mapped(Span addresses);

inline size_t mixed(size_t hash, size_t value) { return hash * 1000003 + value; }

// A hash of the memory at those addresses.
size_t hash_of(const Spans& addresses);

}  // namespace zcopy::watch
