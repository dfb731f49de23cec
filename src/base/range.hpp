// Byte ranges, and what each zcopy_access means.
#pragma once

#include <zcopy/base.h>

#include <algorithm>

namespace zcopy::core {

struct Range {
  size_t offset = 0;
  size_t bytes = 0;

  bool operator==(const Range&) const = default;
  size_t end() const { return offset + bytes; }
  bool empty() const { return bytes == 0; }
  bool contains(Range other) const { return offset <= other.offset && other.end() <= end(); }
  bool overlaps(Range other) const {
    return !empty() && !other.empty() && offset < other.end() && other.offset < end();
  }
  // For a range that overlaps this one.
  Range intersection(Range other) const {
    const size_t first = std::max(offset, other.offset);
    return {first, std::min(end(), other.end()) - first};
  }
  // The smallest range that has both.
  Range hull(Range other) const {
    if (empty()) return other;
    const size_t first = std::min(offset, other.offset);
    return {first, std::max(end(), other.end()) - first};
  }
};

inline size_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
// NOLINTNEXTLINE(performance-no-int-to-ptr): for messages.
inline const void* pointer_to(size_t address) { return reinterpret_cast<const void*>(address); }

inline size_t round_up(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

inline bool reads(zcopy_access access) {
  return access == ZCOPY_READ || access == ZCOPY_READ_WRITE;
}
inline bool writes(zcopy_access access) { return access != ZCOPY_READ; }
inline bool keeps_bytes(zcopy_access access) { return access != ZCOPY_OVERWRITE; }

inline bool covers(zcopy_access held, zcopy_access wanted) {
  return (reads(held) || !reads(wanted)) && (writes(held) || !writes(wanted)) &&
         (keeps_bytes(held) || !keeps_bytes(wanted));
}

inline cl_mem_flags mem_flags(zcopy_access device_access) {
  if (!writes(device_access)) return CL_MEM_READ_ONLY;
  return reads(device_access) ? CL_MEM_READ_WRITE : CL_MEM_WRITE_ONLY;
}

inline cl_map_flags map_flags(zcopy_access host_access) {
  if (!keeps_bytes(host_access)) return CL_MAP_WRITE_INVALIDATE_REGION;
  return (reads(host_access) ? CL_MAP_READ : 0) | (writes(host_access) ? CL_MAP_WRITE : 0);
}

}  // namespace zcopy::core
