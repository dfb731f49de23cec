// The life of memory objects after their creation: references, queries and leftovers.
#include <algorithm>

#include "check/state.hpp"

namespace zcopy::check {
namespace {

cl_int retain(cl_mem mem) {
  const cl_int code = next.clRetainMemObject(mem);
  const std::scoped_lock lock(state().mutex);
  if (const auto object = state().find(mem); object && code == CL_SUCCESS) ++object->references;
  return code;
}

cl_int release(cl_mem mem) {
  {
    const std::scoped_lock lock(state().mutex);
    if (const auto object = state().find(mem); object && --object->references == 0) {
      Family& family = *object->family;
      const bool family_ends = --family.live_objects == 0;
      note_leftovers(*object, family_ends);
      family.maps.remove_if([&](const auto& map) { return map->object == object.get(); });
      if (family_ends && family.mirror) family.mirror->stop_watching();
      state().objects.erase(mem);
    }
  }
  return next.clReleaseMemObject(mem);
}

cl_int mem_info(cl_mem mem, cl_mem_info name, size_t capacity, void* out, size_t* out_bytes) {
  {
    const std::scoped_lock lock(state().mutex);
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

void* svm_allocate(cl_context context, cl_svm_mem_flags flags, size_t bytes, cl_uint alignment) {
  void* pointer = next.clSVMAlloc(context, flags, bytes, alignment);
  const std::scoped_lock lock(state().mutex);
  if (pointer != nullptr) state().svm[address_of(pointer)] = address_of(pointer) + bytes;
  return pointer;
}

void svm_free(cl_context context, void* pointer) {
  {
    const std::scoped_lock lock(state().mutex);
    state().svm.erase(address_of(pointer));
  }
  next.clSVMFree(context, pointer);
}

}  // namespace

void note_leftovers(const Object& object, bool family_ends) {
  for (const auto& map : object.family->maps) {
    if (map->object == &object)
      report(Kind::kStillMapped, *object.subject, {}, "a map was never unmapped", map->where);
  }
  const std::shared_ptr<Mirror>& mirror = object.family->mirror;
  if (!family_ends || !mirror || !mirror->ever_written || mirror->results_taken) return;
  if (mirror->writes_in_flight > 0 || mirror->differs_on_device()) {
    report(Kind::kNeverFetched, *mirror->staleness.subject, mirror->staleness.writer,
           "the device's last results were never fetched, so the host's memory does not hold them",
           {});
  }
}

void install_object_hooks(cl_icd_dispatch& table) {
  table.clRetainMemObject = retain;
  table.clReleaseMemObject = release;
  table.clGetMemObjectInfo = mem_info;
  table.clSVMAlloc = svm_allocate;
  table.clSVMFree = svm_free;
}

}  // namespace zcopy::check
