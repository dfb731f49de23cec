#include "check/host/maps.hpp"

#include <algorithm>

#include "check/host/loans.hpp"
#include "check/host/watches.hpp"
#include "check/host/wraps.hpp"
#include "check/order/accesses.hpp"

namespace zcopy::checker {
namespace {

// Guarded by State::mutex.
auto& open_maps = *new std::set<std::shared_ptr<Map>>;
auto& watchable_svm = *new std::list<std::weak_ptr<Object>>;

// The pointer of the latest unmap, while the driver has not freed it.
struct Unmapped {
  size_t address = 0;

  void set(size_t now) {
    if (address != 0) watch_start(address, false);
    if ((address = now) != 0) watch_start(address, true);
  }
} unmapped;

// The ban covers an object's parent and its sub-buffers. Siblings are banned only if they overlap,
// and SVM only where it is mapped.
bool bans(const Map& map, const Object& object, const Spans& used) {
  if (object.pointer != nullptr) return map.spans.covers(used);
  return object.descends_from(map.object) || map.object->descends_from(&object) ||
         map.spans.overlaps(object.whole);
}

void close_map(Family& family, const std::shared_ptr<Map>& map) {
  open_maps.erase(map);
  family.maps.remove(map);
}

void check_other_maps(Step& step, const Object& object, Map& map) {
  for (const auto& other : object.family->maps) {
    if (!other->spans.overlaps(map.spans) || (!map.writes() && !other->writes())) continue;
    if (map.writes() && other->writes()) {
      report(Kind::kOverlappingWriteMaps, *object.subject, step.use(),
             "a region is mapped for writing while an overlapping one still is");
    }
    // Writes through one of them show in the other.
    other->is_shared = map.is_shared = true;
  }
}

void open_map(Step& step, const std::shared_ptr<Object>& object, const std::shared_ptr<Map>& map) {
  Family& family = *object->family;
  step.uses(*object);
  check_overlaps(*object);
  check_other_maps(step, *object, *map);
  check_host_writes(*object, map->spans, step.use());
  host_fetches(step, *object, map->spans);
  family.maps.push_back(map);
  open_maps.insert(map);
  if (map->keeps_bytes()) count(*object->subject, Flow::kMapDown, map->spans.bytes());
  // Pinned memory is often mapped for reading only to be the target of transfers.
  const bool may_be_written = map->writes() || (object->flags() & CL_MEM_ALLOC_HOST_PTR) != 0;
  if (!may_be_written) check_fetch(step, object, map->spans);

  step.then([=, moment = step.moment(), use = step.shared_use()](bool succeeded) {
    if (!succeeded) return;
    if (map->keeps_bytes()) record_access(*object, {{map->spans, false}, moment, use});
    if (may_be_written) object->family->mark_written(map->spans);
    const auto& wrap = object->family->wrap;
    if (wrap && !wrap->ever_written && map->mapping.flags == CL_MAP_WRITE) {
      report(Kind::kNeedlessDownload, *object->subject, *use,
             "a write map downloaded bytes that the device had never changed");
    }
    const Kind sought = map->writes() ? Kind::kNeedlessUpload : Kind::kWriteThroughReadMap;
    // Other memory may be slow for the host to read, and a note is not worth that.
    if (!open_maps.contains(map) || !map->keeps_bytes() || (map->writes() && !wrap) ||
        object->family->is_imported || object->subject->ignores(sought) ||
        (wrap && !wrap->is_watched))
      return;
    end_watches(map->mapping.addresses);
    map->hash = hash_of(map->mapping.addresses);
  });
}

// Judges what the host did with a map.
void judge_map(const Step& step, const Object& object, const Map& map) {
  const auto& wrap = object.family->wrap;
  if (!map.hash || map.is_shared || (wrap && !wrap->is_watched)) return;
  const bool changed = hash_of(map.mapping.addresses) != *map.hash;
  if (changed && !map.writes()) {
    report(Kind::kWriteThroughReadMap, *object.subject, step.use().at(map.where),
           "the host wrote through a read-only map, and a device with a copy never gets that");
  } else if (!changed && map.writes()) {
    report(Kind::kNeedlessUpload, *object.subject, step.use().at(map.where),
           "a write map uploaded bytes that the host had not changed");
  }
}

// The driver may itself touch the pointer until the unmap has ended, and may free it then.
void watch_after_unmap(Step& step, const Object& object, const Spans& addresses) {
  if (object.family->is_imported || !object.family->maps.empty() || !sees_frees() ||
      !lent_among(addresses).empty() ||
      !can_watch(addresses, *object.subject, Kind::kUnmappedAccess))
    return;
  if (!step.may_wait()) return note_unwatched(addresses, *object.subject, Kind::kUnmappedAccess);
  unmapped.set(addresses.hull().begin);
  step.awaits([&step, addresses, subject = object.subject, family = object.family.get()] {
    const bool is_reused = std::ranges::any_of(
        open_maps, [&](const auto& map) { return map->mapping.addresses.overlaps(addresses); });
    // A driver may pass any transfer through the same pages.
    if (unmapped.address != addresses.hull().begin || is_reused ||
        !only_others_launches_are_left(step.moment()->past, family))
      return;
    note_place_of_watches(step.use().where);
    add_watch(addresses,
              {.hazard = {Kind::kUnmappedAccess, subject, step.use(),
                          "the host used a map's pointer after its unmap", /*bans_writes=*/true},
               .is_drivers = true});
    start_watches();
  });
}

void close_with_unmap(Step& step, const std::shared_ptr<Object>& object,
                      const std::shared_ptr<Map>& map) {
  const Spans& addresses = map->mapping.addresses;
  Family& family = *object->family;
  step.uses(*object);
  close_map(family, map);
  end_watches(addresses);
  judge_map(step, *object, *map);
  stop_watching_sources(addresses);
  if (map->writes()) {
    count(*object->subject, Flow::kUnmapUp, map->spans.bytes());
    step.then([object, map, moment = step.moment(), use = step.shared_use()](bool succeeded) {
      if (succeeded) record_access(*object, {{map->spans, true}, moment, use});
    });
  }
  if (family.wrap) {
    host_publishes(step, *object, map->spans);
    // Behind a user event, it publishes what the host writes until it sets the event.
    if (step.moment()->gates.empty()) take_fingerprints(family, map->spans);
    return;
  }
  if (object->pointer == nullptr) watch_after_unmap(step, *object, addresses);
  forget_loans(addresses);
}

}  // namespace

bool has_only_cpus(cl_context context) {
  return std::ranges::all_of(devices_of(context), [](cl_device_id device) {
    return (info<cl_device_type>(next.clGetDeviceInfo, device, CL_DEVICE_TYPE) &
            CL_DEVICE_TYPE_CPU) != 0;
  });
}

cl_int run_map(const Command& command) {
  Step step(command);
  std::unique_lock lock(state().mutex);
  const auto object = command.from.memory ? object_of(*command.from.memory) : nullptr;
  const auto map = std::make_shared<Map>(
      Map{object.get(), command.from.spans, *command.mapping, step.use().where});
  // Fine-grained SVM needs no maps, and may have any.
  const bool is_followed = object && !object->is_fine_grained() && object->family->live_objects > 0;
  if (is_followed) open_map(step, object, map);
  lock.unlock();
  return step.submit([&](cl_event* event) {
    const cl_int code = command.submit(event);
    const Lock again(state().mutex);
    map->mapping = *command.mapping;
    if (is_followed && code != CL_SUCCESS) close_map(*object->family, map);
    return code;
  });
}

cl_int run_unmap(const Command& command) {
  Step step(command);
  std::unique_lock lock(state().mutex);
  const auto object = command.from.memory ? object_of(*command.from.memory) : nullptr;
  std::shared_ptr<Map> map;
  if (object && !object->is_fine_grained() && object->family->live_objects > 0) {
    for (const auto& open : object->family->maps) {
      if (open->object == object.get() && open->mapping.pointer == command.mapping->pointer)
        map = open;
    }
    if (!map) {
      report(Kind::kUnmapWithoutMap, *object->subject, step.use(),
             "the pointer is not that of an open map of this object");
    }
  }
  map ? close_with_unmap(step, object, map) : step.may_touch_anything();
  lock.unlock();
  const cl_int code = step.submit(command.submit);
  if (map && code != CL_SUCCESS) {
    lock.lock();
    object->family->maps.push_back(map);
    open_maps.insert(map);
    if (object->family->wrap) object->family->wrap->fingerprints.forget(map->mapping.addresses);
    end_watches(map->mapping.addresses);
  }
  return code;
}

void report_write_to_read_map(const Object& object, const Use& use) {
  report(Kind::kUseWhileMapped, *object.subject, use,
         "a command writes an object that is mapped for reading");
}

bool check_maps(const Object& object, const Spans& spans, const Use& use, bool writes) {
  check_overlaps(object);
  bool is_mapped_for_reading = false;
  for (const auto& map : object.family->maps) {
    if (!bans(*map, object, spans)) continue;
    if (map->writes()) {
      map->is_shared = true;
      report(Kind::kUseWhileMapped, *object.subject, use,
             "a command uses an object that is mapped for writing");
      return false;
    }
    map->is_shared |= writes;
    is_mapped_for_reading = true;
  }
  if (is_mapped_for_reading && writes) report_write_to_read_map(object, use);
  return is_mapped_for_reading && !writes;
}

void share_maps(const Spans& addresses) {
  for (const auto& map : open_maps) map->is_shared |= map->mapping.addresses.overlaps(addresses);
}

void note_freed_maps(const Spans& addresses) {
  if (addresses.contains(unmapped.address)) unmapped.set(0);
}

void abandon_maps(const Object& object) {
  object.family->maps.remove_if([&](const std::shared_ptr<Map>& map) {
    if (map->object != &object) return false;
    report(Kind::kStillMapped, *object.subject, {.where = map->where}, "a map was never unmapped");
    open_maps.erase(map);
    end_watches(map->mapping.addresses);
    stop_watching_sources(map->mapping.addresses);
    if (!object.family->wrap) forget_loans(map->mapping.addresses);
    return true;
  });
}

void allow_watching_svm(const std::shared_ptr<Object>& object) {
  if (!object->is_fine_grained()) watchable_svm.push_back(object);
}

void watch_unmapped_svm() {
  watchable_svm.remove_if([](const std::weak_ptr<Object>& weak) {
    const auto object = weak.lock();
    if (!object || object->family->live_objects == 0 || object->family->is_imported) return true;
    add_watch(object->addresses(object->whole - object->family->mapped()),
              {.hazard = {Kind::kUnmappedAccess,
                          object->subject,
                          {},
                          "the host used coarse-grained SVM that it had not mapped",
                          /*bans_writes=*/true},
               .is_drivers = true});
    return false;
  });
}

}  // namespace zcopy::checker
