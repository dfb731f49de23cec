// The buffer through which the host and an instrumented launch talk. runtime.cl has the same types.
//
// In order, it holds a Header, two sinks of Kernel::sink_bytes, a Bounds for each region that is a
// parameter, and a Stray for each site number, from 0.
#pragma once

#include <algorithm>
#include <array>

#include "instrument/instrument.hpp"

namespace zcopy::instrument {

// A key is an offset with a site's number in its low bits, so the least key knows its site.
inline constexpr unsigned kSiteBits = 20;
inline constexpr unsigned kRegionBits = 12;
// Work-groups take turns at these, so that they seldom want the same cache line.
inline constexpr size_t kStripes = 8;
// Sinks are as aligned as the widest type.
inline constexpr size_t kSinkAlignment = 128;

struct Header {
  uint32_t escaped_site;  // One that reached memory of no region.
  std::array<uint32_t, 31> unused;
};

struct Witness {
  uint64_t key;
  uint64_t item;  // The work-item's linear number.
};

// The bytes that were read, or written. `first` and `end` count in units of 2^shift bytes.
struct Extent {
  uint32_t first = UINT32_MAX;
  uint32_t end = 0;
  uint32_t bytes = 0;  // Of all accesses together, if Bounds::counts is set.
  uint32_t unused = 0;
  // Two work-items may race for these, so they can be of accesses that are not the outermost.
  Witness at_first{};
  Witness at_last{};
};

struct Stripe {
  Extent read;  // But for what a work-item has written itself.
  Extent written;
  std::array<uint32_t, 8> unused{};
};

struct Bounds {
  int64_t begin = 0;  // From the argument's pointer. All other offsets count from here.
  uint64_t bytes = 0;
  // A work-item that stays within these bytes adds nothing to the extents.
  uint64_t known_begin = 0;
  uint64_t known_end = 0;
  uint32_t shift = 0;
  uint32_t counts = 0;
  // The kernel sets the rest.
  uint32_t was_read = 0;
  uint32_t was_written = 0;
  std::array<uint32_t, 20> unused{};
  std::array<Stripe, kStripes> stripes{};
};

// An access that was outside its region. It is one store, so both halves are of the same access.
struct Stray {
  // An offset alone may be a constant that is made of a local variable's address, and PoCL 3.1
  // crashes on one of those in a vector.
  uint64_t offset_plus_who;
  // The work-item, and in the low bits the region's index plus 2. That is 1 if it had no region.
  uint64_t who;

  int64_t offset() const { return static_cast<int64_t>(offset_plus_who - who); }
};

// OpenCL C has no empty arrays.
inline size_t bounds_count(const Kernel& kernel) {
  const auto is_parameter = [](const Region& region) { return region.parameter >= 0; };
  return std::max<size_t>(
      1, std::count_if(kernel.regions.begin(), kernel.regions.end(), is_parameter));
}

static_assert(sizeof(Header) == 128 && sizeof(Stripe) == 128 && sizeof(Bounds) == 1152);

}  // namespace zcopy::instrument
