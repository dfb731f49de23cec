// The open maps of one allocation, and which further ones they allow. It is not thread-safe.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "base/error.hpp"
#include "base/intervals.hpp"

namespace zcopy::core {

class Maps {
 public:
  // Bytes that have been handed to the host. OpenCL lets read maps overlap, so each has a region of
  // its own. A map that lies inside a write map must share that one's.
  struct Region {
    Range range;
    zcopy_access access;
    std::byte* address;
    Range from_driver;   // The part that the driver has mapped, if any.
    const void* opener;  // Null once that handle has unmapped.
    std::shared_ptr<void> cpu_access{};
    size_t users = 0;
    Intervals<Region>::Position position{};
  };
  // One handle's map, with those nested in it.
  struct Map {
    Range range;
    zcopy_access access;
    Region* region;
    const void* root;  // That of the handle, if it is a buffer.
    size_t depth = 1;
    bool host_has_address = true;  // False if the call that made it has failed.
  };

  Map* of(const void* handle) {
    const auto found = maps_.find(handle);
    return found != maps_.end() ? &found->second : nullptr;
  }
  std::vector<const void*> handles() const {
    std::vector<const void*> list;
    list.reserve(maps_.size());
    for (const auto& entry : maps_) list.push_back(entry.first);
    return list;
  }
  size_t size() const { return maps_.size(); }
  bool is_written(Range range) { return written_.find(range) != nullptr; }
  bool any_writes() const { return !written_.empty(); }

  // Whether the regions together give the host all of the range.
  bool give_host(Range range, bool writing) {
    for (size_t next = range.offset; next < range.end();) {
      const Region* open = written_.find({next, 1});
      if (open == nullptr && !writing) open = read_.find({next, 1});
      if (open == nullptr) return false;
      next = open->range.end();
    }
    return true;
  }

  // Whether the driver has given another read map the same address.
  bool shares_address(const Region& region) {
    return read_.find({region.from_driver.offset, 1}, [&](const Region& other) {
      return &other != &region && other.from_driver.offset == region.from_driver.offset &&
             !other.from_driver.empty() && other.address == region.address;
    }) != nullptr;
  }

  // The range, less what read maps cover at either end.
  Range not_yet_read(Range range) {
    while (!range.empty()) {
      const Region* at_start = read_.find({range.offset, 1});
      if (at_start == nullptr) break;
      const size_t covered = at_start->range.intersection(range).bytes;
      range = {range.offset + covered, range.bytes - covered};
    }
    while (!range.empty()) {
      const Region* at_end = read_.find({range.end() - 1, 1});
      if (at_end == nullptr) break;
      range.bytes = at_end->range.offset - range.offset;
    }
    return range;
  }

  // The region that a new map would share, or null if it needs its own. Throws if it is refused.
  Region* region_for(const void* handle, Range range, zcopy_access access) {
    if (const Map* outer = of(handle)) {
      if (outer->range.contains(range) && covers(outer->access, access)) return outer->region;
      fail(ZCOPY_ERROR_MAPPED, "a nested ", zcopy_access_name(access), " map of ", range.bytes,
           " bytes would widen the open ", zcopy_access_name(outer->access), " map of ",
           outer->range.bytes,
           " bytes; unmap first, or make the outer map cover both range and access");
    }
    Region* open = written_.find(range);
    if (open != nullptr && open->range.contains(range) &&
        (open->opener == nullptr || covers(open->access, access))) {
      return open;
    }
    if (open == nullptr && writes(access)) open = read_.find(range);
    if (open == nullptr) return nullptr;
    fail(ZCOPY_ERROR_MAPPED, "bytes ", range.offset, " to ", range.end(), " overlap an open ",
         zcopy_access_name(open->access), " map of bytes ", open->range.offset, " to ",
         open->range.end(), " through another handle; unmap that first, and every map inside it");
  }

  Region* add_region(const Region& region) {
    const auto position = regions_like(region).insert(region);
    position->second.position = position;
    return &position->second;
  }
  void add(const void* handle, const void* root, Range range, zcopy_access access, Region* region) {
    maps_.emplace(handle, Map{range, access, region, root});
    ++region->users;
  }
  void remove(const void* handle) {
    Region& region = *maps_.extract(handle).mapped().region;
    std::erase(orphans_, handle);
    if (region.opener == handle) region.opener = nullptr;
    --region.users;
    if (region.users == 0) regions_like(region).erase(region.position);
  }
  // For the map of a handle that is going, if the driver refuses its unmap.
  void orphan(const void* handle) {
    auto node = maps_.extract(handle);
    if (node.empty()) return;
    // Another handle may get the old address, so the map's own becomes its key.
    const void* key = &node.mapped();
    node.key() = key;
    maps_.insert(std::move(node));
    orphans_.push_back(key);
  }
  std::vector<const void*> orphans() const { return orphans_; }

 private:
  Intervals<Region>& regions_like(const Region& region) {
    return writes(region.access) ? written_ : read_;
  }

  std::unordered_map<const void*, Map> maps_;
  std::vector<const void*> orphans_;
  Intervals<Region> read_;
  Intervals<Region> written_;
};

}  // namespace zcopy::core
