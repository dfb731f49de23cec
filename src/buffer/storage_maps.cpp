// Mapping a Storage, and what copies and queries need to know of it.
#include "buffer/storage.hpp"

namespace zcopy::core {

using enum Ownership::Side;

Maps::Region* Storage::region_for(const void* handle, Range range, zcopy_access access) {
  allowed(Step::kMap);
  if (request_.host_is_read_only && writes(access)) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "the buffer's file is read-only; map it with ZCOPY_READ");
  }
  return maps_.region_for(handle, range, access);
}

void Storage::check_map(const void* handle, Range range, zcopy_access access) {
  const Lock lock = enter();
  region_for(handle, range, access);
}

void* Storage::map(const void* handle, const Queue& queue, Range range, zcopy_access access,
                   Events after, Event* done) {
  Lock lock = enter();
  throw_if_failed(after);
  Maps::Region* region = region_for(handle, range, access);
  bool is_new = false;
  if (Maps::Map* outer = maps_.of(handle)) {
    ++outer->depth;
  } else {
    if (region == nullptr)
      region = open_region(handle, queue, range, access, after, done == nullptr);
    is_new = !region->from_driver.empty() && region->users == 0;
    maps_.add(handle, range, access, region);
    commit(allowed(Step::kMap));
    queue.counters().maps += 1;
  }
  std::byte* address = region->address != nullptr
                           ? region->address + (range.offset - region->range.offset)
                           : nullptr;
  try {
    const InFlight::Entries& work = is_new ? in_flight_.entries() : in_flight_.remaining();
    if (done == nullptr) {
      wait_for_work(lock, work, nullptr);
    } else if (!is_new && work.size() == 1 && work[0].end && after.empty()) {
      *done = work[0].end;
    } else {
      in_flight_.order_before(queue);
      queue.barrier(after);
      *done = queue.marker(after);
      if (is_new) in_flight_.close(work[0].number, *done);
      if (is_new && keeps_bytes(access) && writes(device_access())) in_flight_.arriving = *done;
    }
    return address;
  } catch (...) {
    Maps::Map* map = maps_.of(handle);
    if (map != nullptr && --map->depth == 0)
      ignoring_failure([&] { close_or_orphan_map(handle, queue, false); });
    throw;
  }
}

Maps::Region* Storage::open_region(const void* handle, const Queue& queue, Range range,
                                   zcopy_access access, Events after, bool blocks) {
  Maps::Region region{range, access, nullptr, {}, handle};
  std::byte* first = kept_map_ != nullptr ? kept_map_ : memory_ ? memory_->traits.host : nullptr;
  if (first != nullptr) region.address = first + range.offset;
  if (first != nullptr) region.cpu_access = request_.cpu_access(writes(access));
  // Wrapped bytes that are mapped for reading are current, and stay so while any map is open.
  // Drivers miscount maps that overlap, so those bytes are not mapped again.
  if (first != nullptr && memory_->traits.copies_on_request && !request_.is(kImage))
    range = maps_.not_yet_read(range);
  if (range.empty()) return maps_.add_region(region);
  // The host needs no map of what it holds, unless the memory has no place on the host to rest in.
  if (allowed(Step::kMap).hand_over != HandOver::kMap &&
      (kept_map_ != nullptr || memory_->traits.copies_on_request)) {
    if (state_.side == kBoth) in_flight_.add(queue);
    return maps_.add_region(region);
  }
  if (workspace_->device().has(Quirk::kTouchingMaps) && choice_.placement == ZCOPY_IN_PLACE &&
      writes(access) && !request_.is(kImage) && maps_.give_host({range.end(), 1}, false)) {
    if (range.bytes == 1 && first != nullptr) return maps_.add_region(region);
    range.bytes -= range.bytes > 1 ? 1 : 0;
  }
  const uint64_t work = lead(queue);
  queue.barrier(after);
  const Track::Span span = queue.trace("map", range.bytes);
  Event ready;
  region.address =
      static_cast<std::byte*>(memory_->map({queue, blocks ? &ready : nullptr}, range, access)) -
      (range.offset - region.range.offset);
  region.from_driver = range;
  maps_have_overlapped_ |= state_.maps > 0 || !blocks;
  if (ready) in_flight_.close(work, ready);
  if (keeps_bytes(access) && (writes(device_access()) || !memory_->traits.copies_on_request)) {
    queue.counters().moved(choice_.placement, 0, range.bytes);
  }
  return maps_.add_region(region);
}

Maps::Map& Storage::map_of(const void* handle) {
  allowed(Step::kUnmap);
  Maps::Map* map = maps_.of(handle);
  if (map == nullptr)
    fail(ZCOPY_ERROR_NOT_MAPPED, "this handle is not mapped; unmap through the one that is");
  return *map;
}

void Storage::check_unmap(const void* handle) {
  const Lock lock(mutex_);
  map_of(handle);
}

void Storage::unmap(const void* handle, const Queue& queue, Events after, Event* done) {
  Lock lock(mutex_);
  if (const Maps::Map& last = map_of(handle); copies_eagerly() && last.depth == 1 &&
                                              last.region->users == 1 &&
                                              writes(last.region->access)) {
    lock.unlock();
    await_host_bytes(queue);
    lock.lock();
  }
  Maps::Map* map = &map_of(handle);
  if (!after.empty()) {
    queue.barrier(after);
    extend(map->region->cpu_access, queue);
  }
  map->depth > 1 ? void(--map->depth) : close_map(handle, queue);
  if (done != nullptr) *done = queue.marker(after);
}

// If the driver refuses, the map stays open, so that the host's writes are not lost.
void Storage::close_map(const void* handle, const Queue& queue, bool written) {
  const Transition change = allowed(Step::kUnmap);
  const Maps::Region& region = *maps_.of(handle)->region;
  const zcopy_access access = written && maps_.of(handle)->written ? region.access : ZCOPY_READ;
  const bool uploads = change.hand_over == HandOver::kToDevice && writes(access);
  const Range range = uploads ? region.range : region.from_driver;
  const bool hands_back =
      region.users == 1 && !range.empty() &&
      !(workspace_->device().has(Quirk::kMapsCountOnce) && maps_.has_twin(region));
  if (hands_back) {
    if (writes(access)) await_arrival(queue);
    lead(queue);
    queue.barrier();
    const Track::Span span = queue.trace("unmap", range.bytes);
    uploads ? memory_->upload({queue}, range)
            : memory_->unmap({queue}, region.address + (range.offset - region.range.offset), range,
                             access);
    if (writes(access)) queue.counters().moved(choice_.placement, range.bytes, 0);
  }
  maps_.remove(handle);
  commit(change);
  queue.counters().unmaps += 1;
  if (hands_back) queue.barrier();
}

void Storage::close_or_orphan_map(const void* handle, const Queue& queue, bool written) {
  try {
    if (maps_.of(handle) != nullptr) close_map(handle, queue, written);
  } catch (...) {
    maps_.orphan(handle, written);
    throw;
  }
}

void Storage::give_up_map(const void* handle, const Queue& queue) {
  const Lock lock(mutex_);
  if (const Maps::Map* map = maps_.of(handle))
    ignoring_failure([&] { extend(map->region->cpu_access, queue); });
  close_or_orphan_map(handle, queue);
}

bool Storage::takes_commands(bool is_target) {
  const Lock lock = enter();
  if (!memory_ || !memory_->traits.takes_commands) return false;
  // Host memory that the device only reads is never downloaded, so it must be written directly.
  if (is_target && !writes(device_access()) &&
      (memory_->traits.copies_on_request || request_.host_is_read_only))
    return false;
  // No command may run against an open map, but a map of other bytes may join it.
  return state_.runs > 0 || (state_.side == kDevice && state_.maps == 0);
}

void Storage::use_on(const Queue& queue, bool writes_host) {
  const Lock lock(mutex_);
  if (memory_) lead(queue);
  if (writes_host && copies_eagerly()) in_flight_.arriving = queue.marker();
}

void Storage::await_host_bytes(const Queue& queue) {
  if (!copies_eagerly()) return;
  Lock lock(mutex_);
  const Event arriving = in_flight_.arriving;
  lock.unlock();
  if (arriving && !has_completed(arriving.get()))
    ignoring_failure([&] { queue.wait(arriving.get()); });
}

Range Storage::widen(Range range) {
  if (!request_.is(kImage)) return range;
  const Lock lock(mutex_);
  return memory_ ? memory_->widen(range) : range;
}

void Storage::require_whole_rows(Range range) {
  if (widen(range).bytes != range.bytes) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, range.bytes, " bytes at offset ", range.offset,
         " are not whole rows of the image; start at a multiple of the row pitch, and end after a "
         "row's last pixel");
  }
}

Ownership Storage::state() {
  const Lock lock(mutex_);
  return state_;
}

bool Storage::is_mapped_for_writing() {
  const Lock lock(mutex_);
  return maps_.any_writes();
}

bool Storage::device_forbids(Range range, bool writing) {
  const Lock lock(mutex_);
  if (state_.runs > 0) return writing || state_.run_writes;
  return state_.unbound > 0 && (writing || writes(device_access())) &&
         !maps_.give_host(range, writing);
}

}  // namespace zcopy::core
