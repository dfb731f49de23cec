// Questions to the oracle.
#include "model/world.hpp"

namespace zcopy::model {

std::vector<Object*> World::objects_over(Span span) {
  std::vector<Object*> found;
  for (Object& object : objects_) {
    if (object.span.overlaps(span) && !roots_of(object).empty()) found.push_back(&object);
  }
  return found;
}

std::vector<Root*> World::roots_of(const Object& object) {
  std::vector<Root*> found;
  for (Root& root : roots_) {
    if (root.object == &object && !root.gone) found.push_back(&root);
  }
  return found;
}

std::vector<const Region*> World::regions_of(const Object& object) const {
  std::vector<const Region*> found;
  for (const Handle& handle : handles_) {
    if (handle.map && &handle.object() == &object) found.push_back(handle.map->region.get());
  }
  return found;
}

// What open runs have of these bytes.
std::vector<RunMemory*> World::runs_over(Span span) {
  std::vector<RunMemory*> found;
  for (Io& io : ios_) {
    for (RunMemory& memory : io.run.memories) {
      if (memory.span.overlaps(span)) found.push_back(&memory);
    }
  }
  return found;
}

std::vector<RunMemory*> World::runs_of(const Object& object) {
  std::vector<RunMemory*> found = runs_over(object.span);
  std::erase_if(found, [&](const RunMemory* memory) { return memory->object != &object; });
  return found;
}

bool World::is_bound_as_pointer(Span span) const {
  for (const Io& io : ios_) {
    for (const auto& [name, binding] : io.bindings) {
      if (binding.handle == nullptr && binding.pointer.overlaps(span)) return true;
    }
  }
  return false;
}

// Whether an open run has this very handle under some name.
bool World::is_in_a_run(const Handle& handle) const {
  for (const Io& io : ios_) {
    for (const auto& [name, memory] : io.run.memory_of) {
      if (io.bindings.at(name).handle == &handle) return true;
    }
  }
  return false;
}

// The headers do not say whose the bytes between the rows of a buffer in an open run are.
bool World::is_between_rows(Span span) {
  return std::ranges::any_of(runs_over(span), [&](const RunMemory* memory) {
    return memory->skips(span) && !memory->leaves_gaps_to_host();
  });
}

// Whether the device has some of the bytes, so that the host's use of them would be wrong.
bool World::device_has(Span span, bool writing, const Object* except) {
  for (const RunMemory* memory : runs_over(span)) {
    if (memory->skips(span) && memory->leaves_gaps_to_host()) continue;
    if ((except == nullptr || memory->object != except) && (writing || !memory->outputs.empty()))
      return true;
  }
  return std::ranges::any_of(objects_over(span), [&](const Object* object) {
    const size_t first = std::max(span.offset, object->span.offset);
    const Span common{span.memory, first, std::min(span.end(), object->span.end()) - first};
    std::vector<char> is_hosts(common.end());
    for (const Region* region : regions_of(*object)) {
      if (writing && !writes(region->access)) continue;
      for (size_t i = region->span.offset; i < std::min(region->span.end(), common.end()); ++i)
        is_hosts[i] = 1;
    }
    const bool mapped = std::all_of(is_hosts.end() - static_cast<ptrdiff_t>(common.bytes),
                                    is_hosts.end(), std::identity());
    return object != except && !mapped && !std::ranges::all_of(roots_of(*object), &Root::bound) &&
           (writing || writes(object->device_access));
  });
}

// Whether the user has ordered a change of the bytes after all other use of them.
bool World::may_change(const Object& object) {
  const bool shared = roots_of(object).size() > 1;
  return !object.has_readers && !(shared && object.has_writers) &&
         std::ranges::all_of(objects_over(object.span), [&](const Object* other) {
           return other == &object || regions_of(*other).empty();
         });
}

// The write map that a map of these bytes would lie inside, if any.
std::shared_ptr<Region> World::region_around(const Object& object, Span span, zcopy_access access) {
  for (const Handle& handle : handles_) {
    if (!handle.map || &handle.object() != &object) continue;
    const Region& region = *handle.map->region;
    if (writes(region.access) && region.span.contains(span) &&
        (region.opener_has_left || covers(region.access, access))) {
      return handle.map->region;
    }
  }
  return nullptr;
}

Outcome World::map_outcome(const Handle& handle, Span span, zcopy_access access,
                           bool through_handle) {
  Outcome outcome;
  outcome.refuse_if(!handle.attached(), ZCOPY_ERROR_RELEASED);
  if (!handle.attached()) return outcome;
  const Object& object = handle.object();
  outcome.refuse_if(!runs_of(object).empty(), ZCOPY_ERROR_IN_RUN);
  outcome.refuse_if(writes(access) && span.memory->constant, ZCOPY_ERROR_INVALID_ARGUMENT);
  if (span.memory == descriptor_) {
    outcome.add(import_outcome(object, writes(access)));
  } else {
    outcome.refuse_if(writes(access) && device_has(span, true, &object), ZCOPY_ERROR_OVERLAP);
  }
  if (through_handle && handle.map) {
    outcome.refuse_if(!handle.map->span.contains(span) || !covers(handle.map->access, access),
                      ZCOPY_ERROR_MAPPED);
  } else if (!region_around(object, span, access)) {
    for (const Region* region : regions_of(object)) {
      outcome.refuse_if(region->span.overlaps(span) && (writes(access) || writes(region->access)),
                        ZCOPY_ERROR_MAPPED);
    }
  }
  return outcome;
}

Outcome World::idle_outcome(const Handle& handle) {
  Outcome outcome;
  outcome.refuse_if(!handle.attached(), ZCOPY_ERROR_RELEASED);
  outcome.refuse_if(!runs_of(handle.object()).empty(), ZCOPY_ERROR_IN_RUN);
  outcome.refuse_if(!regions_of(handle.object()).empty(), ZCOPY_ERROR_MAPPED);
  return outcome;
}

Outcome World::launch_outcome(const Handle& handle, bool writing) {
  Outcome outcome;
  const Object& object = handle.object();
  const std::vector<RunMemory*> runs = runs_of(object);
  outcome.refuse_if(!handle.attached(), ZCOPY_ERROR_RELEASED);
  outcome.refuse_if(writing ? !writes(handle.device_access()) : !reads(handle.device_access()),
                    ZCOPY_ERROR_INVALID_ARGUMENT);
  outcome.refuse_if(handle.root->bound && runs.empty(), ZCOPY_ERROR_NOT_IN_RUN);
  outcome.refuse_if(std::ranges::any_of(handle.planes, &Plane::is_staged) && !is_in_a_run(handle),
                    ZCOPY_ERROR_NOT_IN_RUN);
  outcome.refuse_if(writing && !runs.empty() && runs[0]->outputs.empty(), ZCOPY_ERROR_IN_RUN);
  for (const Region* region : regions_of(object)) {
    outcome.refuse_if(writing || writes(region->access), ZCOPY_ERROR_MAPPED);
  }
  return outcome;
}

}  // namespace zcopy::model
