// Questions to the oracle, and the check that zcopy's queries give the same answers.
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

std::vector<Lent*> World::loans_of(const Object& object) {
  std::vector<Lent*> found;
  for (Io& io : ios_) {
    for (Lent& lent : io.lent) {
      if (lent.object == &object) found.push_back(&lent);
    }
  }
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

// Whether the device has some of the bytes, so that the host's use of them would be wrong.
bool World::device_has(Span span, bool writing, const Object* except) {
  for (const Io& io : ios_) {
    for (const Lent& lent : io.lent) {
      if (lent.span.overlaps(span) && (except == nullptr || lent.object != except) &&
          (writing || !lent.outputs.empty())) {
        return true;
      }
    }
  }
  return std::ranges::any_of(objects_over(span), [&](const Object* object) {
    const size_t first = std::max(span.offset, object->span.offset);
    const Span common{span.memory, first, std::min(span.end(), object->span.end()) - first};
    std::vector<bool> is_hosts(common.end());
    for (const Region* region : regions_of(*object)) {
      for (size_t i = region->span.offset; i < std::min(region->span.end(), common.end()); ++i)
        is_hosts[i] = is_hosts[i] || !writing || writes(region->access);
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
  outcome.refuse_if(!loans_of(object).empty(), ZCOPY_ERROR_IN_RUN);
  outcome.refuse_if(writes(access) && span.memory->constant, ZCOPY_ERROR_INVALID_ARGUMENT);
  outcome.refuse_if(writes(access) && device_has(span, true, &object), ZCOPY_ERROR_OVERLAP);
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
  outcome.refuse_if(!loans_of(handle.object()).empty(), ZCOPY_ERROR_IN_RUN);
  outcome.refuse_if(!regions_of(handle.object()).empty(), ZCOPY_ERROR_MAPPED);
  return outcome;
}

Outcome World::launch_outcome(const Handle& handle, bool writing) {
  Outcome outcome;
  const Object& object = handle.object();
  const std::vector<Lent*> loans = loans_of(object);
  outcome.refuse_if(!handle.attached(), ZCOPY_ERROR_RELEASED);
  outcome.refuse_if(writing ? !writes(object.device_access) : !reads(object.device_access),
                    ZCOPY_ERROR_INVALID_ARGUMENT);
  outcome.refuse_if(handle.root->bound && loans.empty(), ZCOPY_ERROR_NOT_IN_RUN);
  outcome.refuse_if(writing && !loans.empty() && loans[0]->outputs.empty(), ZCOPY_ERROR_IN_RUN);
  for (const Region* region : regions_of(object)) {
    outcome.refuse_if(writing || writes(region->access), ZCOPY_ERROR_MAPPED);
  }
  return outcome;
}

void World::check_queries() {
  for (const Handle* handle : slots_) {
    if (handle == nullptr) continue;
    zcopy_ownership seen = ZCOPY_OWNERSHIP_INIT;
    check(zcopy_query_ownership(handle->buffer, &seen));
    const bool attached = handle->attached();
    const size_t maps = attached ? regions_of(handle->object()).size() : 0;
    const size_t runs = attached ? loans_of(handle->object()).size() : 0;
    const bool bound = attached && handle->root->bound;
    const zcopy_owner owner = !attached                          ? ZCOPY_OWNER_NONE
                              : maps > 0 || (bound && runs == 0) ? ZCOPY_OWNER_HOST
                                                                 : ZCOPY_OWNER_DEVICE;
    if (seen.owner != owner || (seen.is_bound != 0) != bound || seen.open_maps != maps ||
        seen.open_runs != runs) {
      tools::refuse(name_of(*handle), " has owner, bound, maps and runs of ", seen.owner, " ",
                    seen.is_bound, " ", seen.open_maps, " ", seen.open_runs, " instead of ", owner,
                    " ", bound, " ", maps, " ", runs);
    }

    const auto expect = [&](zcopy_action action, const Outcome& outcome) {
      zcopy_status status = ZCOPY_OK;
      const char* reason = nullptr;
      check(zcopy_query_refusal(handle->buffer, action, &status, &reason));
      const bool agrees = status == ZCOPY_OK ? outcome.may_succeed
                                             : std::ranges::count(outcome.refusals, status) > 0;
      if (!agrees) {
        tools::refuse("for action ", action, " on ", name_of(*handle), " the query gave ",
                      zcopy_status_name(status), ": ", reason);
      }
    };
    expect(ZCOPY_ACTION_MAP_READ, map_outcome(*handle, handle->span, ZCOPY_READ, true));
    expect(ZCOPY_ACTION_KERNEL_READ, launch_outcome(*handle, false));
    expect(ZCOPY_ACTION_KERNEL_WRITE, launch_outcome(*handle, true));
    expect(ZCOPY_ACTION_MOVE, idle_outcome(*handle));
  }
}

}  // namespace zcopy::model
