// The life of memory objects after their creation: references, queries and leftovers.
#include <algorithm>

#include "check/layer.hpp"
#include "check/loans.hpp"
#include "check/window.hpp"

namespace zcopy::checker {
namespace {

cl_int retain(cl_mem mem) {
  const cl_int code = next.clRetainMemObject(mem);
  const Lock lock(state().mutex);
  if (const auto object = state().find(mem); object && code == CL_SUCCESS) ++object->references;
  return code;
}

// For a map that its object's release ends.
void abandon(const Object& object, const Map& map) {
  show_targets(map.addresses());
  if (object.family->is_wrapped) return;
  if (map.window && !is_lent(map.addresses())) {
    Window::shut(map.window, {Kind::kUnmappedAccess,
                              object.subject,
                              {},
                              "the host used a map's pointer after the object's release",
                              /*bans_writes=*/true});
  } else if (map.window) {
    static auto& still_used = *new std::vector<std::shared_ptr<Window>>;
    still_used.push_back(map.window);
  }
  forget_loans(map.addresses());
}

cl_int release(cl_mem mem) {
  {
    const Lock lock(state().mutex);
    if (const auto object = state().find(mem); object && --object->references == 0) {
      Family& family = *object->family;
      const bool family_ends = --family.live_objects == 0;
      note_leftovers(*object, family_ends);
      family.maps.remove_if([&](const auto& map) {
        if (map->object == object.get()) abandon(*object, *map);
        return map->object == object.get();
      });
      if (family_ends && family.mirror) family.mirror->stop_watching();
      state().objects.erase(mem);
    }
  }
  return next.clReleaseMemObject(mem);
}

cl_int mem_info(cl_mem mem, cl_mem_info name, size_t capacity, void* out, size_t* out_bytes) {
  {
    const Lock lock(state().mutex);
    if (const auto object = state().find(mem); object && object->family->mirror) {
      const Family& family = *object->family;
      if (name == CL_MEM_FLAGS) return tools::answer(object->flags(), capacity, out, out_bytes);
      if (name == CL_MEM_HOST_PTR) {
        void* host = family.is_wrapped ? family.mirror->host() + object->origin : nullptr;
        return tools::answer(host, capacity, out, out_bytes);
      }
      if (name == CL_MEM_MAP_COUNT) {
        const auto maps = std::ranges::count(family.maps, object.get(), &Map::object);
        return tools::answer(static_cast<cl_uint>(maps), capacity, out, out_bytes);
      }
    }
  }
  return next.clGetMemObjectInfo(mem, name, capacity, out, out_bytes);
}

}  // namespace

void note_leftovers(const Object& object, bool family_ends) {
  for (const auto& map : object.family->maps) {
    if (map->object == &object)
      report(Kind::kStillMapped, *object.subject, {.where = map->where},
             "a map was never unmapped");
  }
  const std::shared_ptr<Mirror>& mirror = object.family->mirror;
  if (!family_ends || !mirror || !mirror->ever_written || mirror->results_taken) return;
  if (mirror->writes_in_flight > 0 || mirror->differs_on_device()) {
    report(Kind::kNeverFetched, *mirror->staleness.subject, mirror->staleness.cause,
           "the device's last results were never fetched, so the host's memory does not hold them");
  }
}

void install_object_hooks(cl_icd_dispatch& table) {
  table.clRetainMemObject = retain;
  table.clReleaseMemObject = release;
  table.clGetMemObjectInfo = mem_info;
}

}  // namespace zcopy::checker
