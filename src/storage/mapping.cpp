#include "storage/mapping.hpp"

#include "storage/hand_overs.hpp"
#include "storage/ordering.hpp"

namespace zcopy::core {
namespace {

// The region that the map would share, or null if it needs its own. Throws if it is refused.
Maps::Region* shared_region(Locked& state, const void* handle, Range range, zcopy_access access) {
  state->allowed(Step::kMap);
  if (state.allocation().request.host_is_read_only && writes(access))
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "the buffer's file is read-only; map it with ZCOPY_READ");
  return state->maps.region_for(handle, range, access);
}

Maps::Map& map_to_close(Locked& state, const void* handle) {
  state->allowed(Step::kUnmap);
  Maps::Map* map = state->maps.of(handle);
  if (map == nullptr)
    fail(ZCOPY_ERROR_NOT_MAPPED, "this handle is not mapped; unmap through the one that is");
  return *map;
}

// Null if only a map can give the address of the first byte.
std::byte* known_address(const Locked& state) {
  if (state->standing_map != nullptr) return state->standing_map;
  return state->memory ? state->memory->traits.host : nullptr;
}

// The part of a new region for which the driver must be asked.
Range part_for_driver(Locked& state, Range range, zcopy_access access) {
  if (range.empty()) return range;
  const Allocation& allocation = state.allocation();
  const bool copies_on_request = state->memory->traits.copies_on_request;
  // Between runs the host has the bytes already, unless only the driver's maps can reach them.
  const bool is_hosts = state->allowed(Step::kMap).hand_over != HandOver::kMap;
  if (is_hosts && (state->standing_map != nullptr || copies_on_request)) return {};
  // An image is mapped in whole rows.
  if (allocation.request.is(kImage)) return range;

  // Wrapped bytes that are mapped for reading are current, and stay so while any map is open.
  // Drivers miscount maps that overlap, so those bytes are not mapped again.
  if (copies_on_request) range = state->maps.not_yet_read(range);

  // Such a driver refuses a write map that ends where another starts. In place, the last byte is
  // as good as mapped anyway.
  const bool would_touch = allocation.device().has(Quirk::kTouchingMaps) &&
                           allocation.placement() == ZCOPY_IN_PLACE && writes(access) &&
                           !range.empty() && state->maps.give_host({range.end(), 1}, false);
  if (would_touch && (range.bytes > 1 || known_address(state) != nullptr)) --range.bytes;
  return range;
}

Maps::Region* open_region(Locked& state, const void* handle, const Queue& queue, Range range,
                          zcopy_access access, Events after, bool will_block) {
  const Allocation& allocation = state.allocation();
  Maps::Region region{range, access, nullptr, {}, handle};
  if (std::byte* first = known_address(state)) {
    region.address = first + range.offset;
    region.cpu_access = allocation.request.cpu_access(writes(access));
  }
  const Range part = part_for_driver(state, range, access);
  if (part.empty()) {
    // Unbound roots' kernels may have been launched on this queue, and the map comes after them.
    if (state->ownership.side == Ownership::Side::kBoth) state->in_flight.add(queue);
    return state->maps.add_region(region);
  }

  if (const Event copy = std::move(state->last_copy_into_map))
    logging_failure("waiting for a copy into a map", [&] { queue.wait(copy.get()); });
  const uint64_t work = order_on(state, queue);
  queue.barrier(after);
  follow_other_devices(allocation, queue, writes(access));
  const Track::Span span = queue.trace("map", part.bytes);
  Event ready;
  void* mapped = state->memory->map({queue, will_block ? &ready : nullptr}, part, access);
  region.address = static_cast<std::byte*>(mapped) - (part.offset - range.offset);
  region.from_driver = part;
  if (state->ownership.maps > 0 || !will_block) state->maps_may_have_overlapped = true;
  if (ready) state->in_flight.close(work, ready);
  // The host's own memory is not downloaded if the device cannot have changed it.
  const bool may_differ = allocation.device_writes() || !state->memory->traits.copies_on_request;
  if (keeps_bytes(access) && may_differ)
    queue.counters().downloaded(allocation.placement(), part.bytes);
  return state->maps.add_region(region);
}

// The event after which the host may use a map for which nothing was enqueued.
Event event_for_held_bytes(Locked& state, const Queue& queue, Events after) {
  const InFlight::Entries& work = state->in_flight.remaining();
  // A run's own event does not wait for whatever else is in the buffer's queue.
  if (work.size() == 1 && work[0].end && after.empty()) return work[0].end;
  state->in_flight.order_before(queue);
  queue.barrier(after);
  return queue.marker(after);
}

// The same for a map that the driver has just been asked for, which is the only work in flight.
Event event_for_new_map(Locked& state, const Queue& queue, zcopy_access access, Events after) {
  queue.barrier(after);
  Event done = queue.marker(after);
  state->in_flight.close(state->in_flight.entries().front().number, done);
  if (keeps_bytes(access) && state.allocation().device_writes())
    state->in_flight.last_host_write = done;
  return done;
}

// If this throws, the map stays open.
void close_map(Locked& state, const void* handle, Enqueue to) {
  const Queue& queue = to.queue;
  const Allocation& allocation = state.allocation();
  const Transition change = state->allowed(Step::kUnmap);
  const Maps::Map& map = *state->maps.of(handle);
  const Maps::Region& region = *map.region;
  const zcopy_access access = map.host_has_address ? region.access : ZCOPY_READ;
  const bool uploads = change.hand_over == HandOver::kToDevice && writes(access);
  const Range range = uploads ? region.range : region.from_driver;

  bool needs_command = region.users == 1 && !range.empty();
  if (needs_command && allocation.device().has(Quirk::kMapsCountOnce))
    needs_command = !state->maps.shares_address(region);
  if (needs_command) {
    if (writes(access)) await_host_bytes(state, queue);
    order_on(state, queue);
    queue.barrier();
    const Track::Span span = queue.trace("unmap", range.bytes);
    if (uploads) {
      state->memory->upload(to, range);
    } else {
      std::byte* mapped = region.address + (range.offset - region.range.offset);
      state->memory->unmap(to, mapped, range, access);
    }
    if (writes(access)) queue.counters().uploaded(allocation.placement(), range.bytes);
  }
  state->maps.remove(handle);
  state->commit(change);
  queue.counters().unmaps += 1;
  if (needs_command) queue.barrier();
}

// For a map whose call is failing, so that the host never gets the address.
void undo_map(Locked& state, const void* handle, const Queue& queue) {
  Maps::Map* map = state->maps.of(handle);
  if (map == nullptr) return;
  --map->depth;
  if (map->depth > 0) return;
  map->host_has_address = false;
  logging_failure("closing a map that has failed", [&] { abandon_map(state, handle, queue); });
}

}  // namespace

Locked lock_for_step(Storage& storage) {
  Locked state = storage.lock();
  for (const void* orphan : state->maps.orphans()) {
    logging_failure("closing the map of a released buffer",
                    [&] { close_map(state, orphan, {*state->roots.first()->queue}); });
  }
  return state;
}

void check_step(Storage& storage, Step step) { lock_for_step(storage)->allowed(step); }

void check_map(Storage& storage, const void* handle, Range range, zcopy_access access) {
  Locked state = lock_for_step(storage);
  shared_region(state, handle, range, access);
}

void check_unmap(Storage& storage, const void* handle) {
  Locked state = storage.lock();
  map_to_close(state, handle);
}

void* map(Storage& storage, Mapper mapper, const Queue& queue, Range range, zcopy_access access,
          Events after, Event* done) {
  const void* handle = mapper.handle;
  Locked state = lock_for_step(storage);
  throw_if_failed(after);
  Maps::Region* region = shared_region(state, handle, range, access);
  bool asked_driver = false;
  if (Maps::Map* outer = state->maps.of(handle)) {
    ++outer->depth;
  } else {
    if (region == nullptr) {
      region = open_region(state, handle, queue, range, access, after, done == nullptr);
      asked_driver = !region->from_driver.empty();
    }
    state->maps.add(handle, mapper.root, range, access, region);
    state->commit(state->allowed(Step::kMap));
    if (writes(access)) state->was_written = true;
    queue.counters().maps += 1;
  }

  std::byte* address = region->address;
  if (address != nullptr) address += range.offset - region->range.offset;
  try {
    if (done == nullptr) {
      // Asking whether a map that was just enqueued has ended would only cost time.
      wait_for(state, asked_driver ? state->in_flight.entries() : state->in_flight.remaining());
    } else if (asked_driver) {
      *done = event_for_new_map(state, queue, access, after);
    } else {
      *done = event_for_held_bytes(state, queue, after);
    }
  } catch (...) {
    undo_map(state, handle, queue);
    throw;
  }
  return address;
}

void unmap(Storage& storage, const void* handle, const Queue& queue, Events after, Event* done) {
  Locked state = storage.lock();
  if (storage.allocation().uploads_eagerly()) {
    const Maps::Map& map = map_to_close(state, handle);
    const bool will_upload = map.depth == 1 && map.region->users == 1 && writes(map.region->access);
    if (will_upload) {
      state.unlock();
      await_host_bytes(storage, queue);
      state.relock();
    }
  }
  Maps::Map& map = map_to_close(state, handle);
  if (!after.empty()) {
    queue.barrier(after);
    extend(map.region->cpu_access, queue);
  }
  if (map.depth > 1) {
    --map.depth;
  } else {
    close_map(state, handle, {queue});
  }
  if (done != nullptr) *done = queue.marker(after);
}

void abandon_map(Locked& state, const void* handle, const Queue& queue) {
  if (state->maps.of(handle) == nullptr) return;
  try {
    close_map(state, handle, {queue});
  } catch (...) {
    state->maps.orphan(handle);
    throw;
  }
}

void abandon_map_in_use(Storage& storage, const void* handle, const Queue& queue) {
  Locked state = storage.lock();
  const Maps::Map* map = state->maps.of(handle);
  if (map == nullptr) return;
  logging_failure("keeping a dma-buf open for a copy",
                  [&] { extend(map->region->cpu_access, queue); });
  const bool driver_must_upload = writes(map->access) && !map->region->from_driver.empty();
  abandon_map(state, handle, queue);
  if (driver_must_upload && storage.allocation().confuses_pending_maps())
    state->last_copy_into_map = queue.marker();
}

void abandon_maps_of(Locked& state, const Root& root, FirstFailure& failure) {
  for (const void* handle : state->maps.handles()) {
    if (state->maps.of(handle)->root == &root)
      failure.attempt([&] { abandon_map(state, handle, *root.queue); });
  }
}

void close_all_maps(Locked& state, const Queue& queue, FirstFailure& failure) {
  for (const void* handle : state->maps.handles())
    failure.attempt([&] { close_map(state, handle, {.queue = queue, .is_for_release = true}); });
}

}  // namespace zcopy::core
