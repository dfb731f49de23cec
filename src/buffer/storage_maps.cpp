// Mapping and unmapping a Storage.
#include <algorithm>

#include "buffer/storage.hpp"

namespace zcopy::core {

void* Storage::map(const void* holder, const Queue& queue, Range range, zcopy_access access,
                   Events after, Event* done) {
  std::unique_lock lock(mutex_);
  require_open();
  if (!borrowers_.empty()) {
    fail(ZCOPY_ERROR_IN_RUN, "the buffer is lent to a run; call zcopy_io_end before mapping it");
  }
  if (request_.host_is_read_only && writes(access)) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "the buffer's file is read-only; map it with ZCOPY_READ");
  }
  check_rows(range);
  auto map = map_of(holder);
  if (map != maps_.end() && !(map->range.contains(range) && covers(map->access, access))) {
    fail(ZCOPY_ERROR_MAPPED, "a nested ", zcopy_access_name(access), " map of ", range.bytes,
         " bytes would widen the open ", zcopy_access_name(map->access), " map of ",
         map->range.bytes,
         " bytes; unmap first, or make the outer map cover both range and access");
  }
  std::shared_ptr<Region> region =
      map != maps_.end() ? map->region : covering_region(range, access);
  const bool joins = region != nullptr;
  if (map == maps_.end()) map = maps_.insert(maps_.end(), {holder, range, access, 0, nullptr});
  try {
    map->region = joins ? std::move(region) : open_region(queue, range, access, after);
  } catch (...) {
    maps_.erase(map);
    throw;
  }
  ++map->depth;
  if (map->depth == 1) queue.counters().maps += 1;

  try {
    std::byte* address = map->region->address;
    if (address != nullptr) address += range.offset - map->region->range.offset;
    const Event ready = map->region->ready;
    if (done == nullptr) {
      lock.unlock();
      if (ready) queue.wait(ready.get());
    } else if (ready && after.empty()) {
      queue.flush();
      *done = ready;
    } else {
      std::vector<cl_event> all(after.begin(), after.end());
      if (ready) all.push_back(ready.get());
      queue.barrier(all);
      *done = queue.marker(all);
    }
    return address;
  } catch (...) {
    if (!lock.owns_lock()) lock.lock();
    if (map = map_of(holder); map != maps_.end() && --map->depth == 0) {
      // The host has written nothing, so there is nothing to publish.
      if (map->region.use_count() == 1) map->region->access = ZCOPY_READ;
      ignoring_failure([&] { close_map(map, queue); });
    }
    throw;
  }
}

void Storage::unmap(const void* holder, const Queue& queue, Events after, Event* done) {
  const std::scoped_lock lock(mutex_);
  require_open();
  const auto map = map_of(holder);
  if (map == maps_.end()) {
    fail(ZCOPY_ERROR_NOT_MAPPED, "the buffer is not mapped; call unmap once for each map");
  }
  if (!after.empty()) queue.barrier(after);
  if (map->depth > 1) {
    --map->depth;
  } else {
    close_map(map, queue);
  }
  if (done != nullptr) *done = queue.marker(after);
}

cl_mem Storage::mem_for_commands(const Queue& queue, bool is_target, bool commands_possible) {
  const std::scoped_lock lock(mutex_);
  require_open();
  // No command may run against an open map, but a map of other bytes may join it.
  if (!maps_.empty()) commands_possible = false;
  unwaited_ = true;
  // Host memory that the device only reads is never downloaded, so it must be written directly.
  const bool host_must_write = is_target && !writes(device_access_) &&
                               (memory_->can_publish() || request_.host_is_read_only);
  const bool is_devices = !bound_ || running() != nullptr;
  if (!commands_possible || !memory_->takes_commands() || host_must_write || !is_devices)
    return nullptr;
  order_after_other_runs(queue, true);
  return expose();
}

void Storage::used_by_address_until(Event done) {
  const std::scoped_lock lock(mutex_);
  copy_by_address_ = std::move(done);
}

bool Storage::has_open_maps() {
  const std::scoped_lock lock(mutex_);
  return !maps_.empty();
}

bool Storage::host_may_use(bool for_writing) {
  const std::scoped_lock lock(mutex_);
  const bool is_hosts = origin_ == Origin::kBound || bound_ ? running() == nullptr : !maps_.empty();
  return closed() || is_hosts || (!for_writing && !writes(device_access_));
}

Range Storage::widen(Range range) {
  const std::scoped_lock lock(mutex_);
  return memory_ ? memory_->widen(range) : range;
}

void Storage::require_whole_rows(Range range) {
  const std::scoped_lock lock(mutex_);
  check_rows(range);
}

void Storage::check_rows(Range range) const {
  if (is_image() && memory_ && memory_->widen(range).bytes != range.bytes) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, range.bytes, " bytes at offset ", range.offset,
         " are not whole rows of the image; start at a multiple of the row pitch, and end after a "
         "row's last pixel");
  }
}

std::list<Storage::Map>::iterator Storage::map_of(const void* holder) {
  return std::ranges::find(maps_, holder, &Map::holder);
}

std::shared_ptr<Storage::Region> Storage::covering_region(Range range, zcopy_access access) const {
  for (const Map& map : maps_) {
    const Region& open = *map.region;
    if (open.range.contains(range) && covers(open.access, access)) return map.region;
  }
  for (const Map& map : maps_) {
    const Region& open = *map.region;
    if (open.range.overlaps(range) && (writes(open.access) || writes(access))) {
      fail(ZCOPY_ERROR_MAPPED, "bytes ", range.offset, " to ", range.end(), " overlap an open ",
           zcopy_access_name(open.access), " map of bytes ", open.range.offset, " to ",
           open.range.end(), " through another handle; unmap that first");
    }
  }
  return nullptr;
}

std::shared_ptr<Storage::Region> Storage::open_region(const Queue& queue, Range range,
                                                      zcopy_access access, Events after) {
  auto region = std::make_shared<Region>(Region{range, access, nullptr, {}, false});
  if (!memory_) return region;
  if (host_is_current() || range.empty()) {
    std::byte* first = kept_map_ != nullptr ? kept_map_ : memory_->host();
    if (first != nullptr) region->address = first + range.offset;
    if (pending_ && has_failed(pending_.get())) {
      const Event failed = std::move(pending_);
      queue.wait(failed.get());
    }
    // A copy may still be on its way into the host's bytes.
    if (unwaited_) order_after_other_runs(queue, false);
    region->ready = unwaited_ ? queue.marker() : pending_;
    return region;
  }

  order_after_other_runs(queue, false);
  queue.barrier(after);
  unwaited_ = true;
  const Track::Span span = queue.trace("map", range.bytes);
  void* mapped = memory_->map({queue, &region->ready}, range, access);
  region->address = static_cast<std::byte*>(mapped);
  region->from_driver = true;
  try {
    if (!region->ready) region->ready = queue.marker();
  } catch (...) {
    ignoring_failure([&] {
      queue.barrier();
      memory_->unmap({queue}, mapped, range, ZCOPY_READ);
      queue.wait();
    });
    throw;
  }
  if (keeps_bytes(access) && (writes(device_access_) || !memory_->can_publish())) {
    count(queue, Direction::kDown, range.bytes);
  }
  return region;
}

// If the driver refuses, the map stays open, so that the host's writes are not lost.
void Storage::close_map(std::list<Map>::iterator map, const Queue& queue) {
  const Region& region = *map->region;
  const bool hands_back = region.from_driver && map->region.use_count() == 1;
  if (hands_back) {
    queue.barrier();
    unwaited_ = true;
    const Track::Span span = queue.trace("unmap", region.range.bytes);
    memory_->unmap({queue}, region.address, region.range, region.access);
    if (writes(region.access)) count(queue, Direction::kUp, region.range.bytes);
  }
  maps_.erase(map);
  queue.counters().unmaps += 1;
  if (hands_back) queue.barrier();
}

}  // namespace zcopy::core
