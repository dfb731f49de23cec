// Maps and unmaps. For a mirror they are carried out as reads and writes of the driver's object.
#include <algorithm>

#include "check/command.hpp"

namespace zcopy::check {
namespace {

using Lock = std::scoped_lock<std::mutex>;

struct Enqueue {
  cl_command_queue queue;
  cl_mem mem;
  cl_uint waits;
  const cl_event* wait_list;

  cl_int mark(cl_event* event) const {
    return next.clEnqueueMarkerWithWaitList(queue, waits, wait_list, event);
  }

  // Moves a map's bytes between the driver's object and `host`.
  cl_int transfer(const Object& object, const Map& map, bool down, void* host,
                  cl_event* event) const {
    if (!object.image) {
      const size_t offset = map.spans.hull().begin - object.origin;
      return down ? next.clEnqueueReadBuffer(queue, mem, CL_FALSE, offset, map.spans.bytes(), host,
                                             waits, wait_list, event)
                  : next.clEnqueueWriteBuffer(queue, mem, CL_FALSE, offset, map.spans.bytes(), host,
                                              waits, wait_list, event);
    }
    const ImageLayout& image = *object.image;
    return down ? next.clEnqueueReadImage(queue, mem, CL_FALSE, map.origin.data(),
                                          map.region.data(), image.row_pitch, image.slice_pitch,
                                          host, waits, wait_list, event)
                : next.clEnqueueWriteImage(queue, mem, CL_FALSE, map.origin.data(),
                                           map.region.data(), image.row_pitch, image.slice_pitch,
                                           host, waits, wait_list, event);
  }
};

bool keeps_bytes(const Map& map) { return map.flags != CL_MAP_WRITE_INVALIDATE_REGION; }

bool is_open(const Family& family, const std::shared_ptr<Map>& map) {
  return std::ranges::find(family.maps, map) != family.maps.end();
}

// Empty for a plain image, whose layout is the driver's.
Spans addresses_of(const Object& object, const Map& map) {
  if (object.family->mirror) return object.family->mirror->addresses(map.spans);
  return object.image ? Spans() : Spans(address_of(map.pointer), map.spans.bytes());
}

// Records the map, and what it delivers once it has ended. Needs State::mutex.
void open_map(Command& command, const std::shared_ptr<Object>& object,
              const std::shared_ptr<Map>& map) {
  Family& family = *object->family;
  for (const auto& other : family.maps) {
    if (!other->spans.overlaps(map->spans) || (!map->writes() && !other->writes())) continue;
    if (map->writes() && other->writes()) {
      report(Kind::kOverlappingWriteMaps, *object->subject, command.use(),
             "a region is mapped for writing while an overlapping one still is");
    }
    // Writes through one of them show in the other.
    other->shares_bytes = map->shares_bytes = true;
  }
  family.maps.push_back(map);
  if (keeps_bytes(*map)) count(*object->subject, Flow::kMapDown, map->spans.bytes());
  command.then([object, map](bool succeeded) {
    if (!succeeded || !keeps_bytes(*map) || map->pointer == nullptr ||
        !is_open(*object->family, map))
      return;
    const Spans addresses = addresses_of(*object, *map);
    const Allowance allowance(*object->subject, addresses.bytes());
    if (allowance && !addresses.empty()) map->hash = hash_of(addresses);
  });
}

void forget_map(Family& family, const std::shared_ptr<Map>& map) {
  const Lock lock(state().mutex);
  family.maps.remove(map);
}

void* map_mirror(Command& command, const Enqueue& to, cl_bool blocking,
                 const std::shared_ptr<Object>& object, const std::shared_ptr<Map>& map,
                 cl_command_type type, cl_event* out_event, cl_int* out_code) {
  const bool invalidates = (map->flags & CL_MAP_WRITE_INVALIDATE_REGION) != 0;
  if (map->spans.empty() || (invalidates && keeps_bytes(*map)) ||
      map->flags > CL_MAP_WRITE_INVALIDATE_REGION) {
    return tools::refuse_call(CL_INVALID_VALUE, out_code);
  }
  if (!host_may(*object, (map->flags & CL_MAP_READ) != 0, map->writes())) {
    return tools::refuse_call(CL_INVALID_OPERATION, out_code);
  }
  Family& family = *object->family;
  Mirror& mirror = *family.mirror;
  map->pointer = mirror.host() + map->spans.hull().begin;
  bool downloads = keeps_bytes(*map);
  {
    const Lock lock(state().mutex);
    Command::check_overlaps(*object);
    command.check_host_writes(*object, map->spans);
    if (downloads && map->flags == CL_MAP_WRITE && !mirror.ever_written) {
      report(Kind::kNeedlessDownload, *object->subject, command.use(),
             "a write map downloaded bytes that the device had never changed");
    }
    // Memory that the device has only read may be read-only, and bytes that are mapped already are
    // current, or newer than the device's.
    if ((object->flags() & CL_MEM_READ_ONLY) != 0 && !mirror.ever_written) downloads = false;
    if ((map->spans - family.mapped()).empty()) downloads = false;
    if (downloads) command.fetches(object, map->spans);
    if (!downloads) mirror.begin_transfer(map->spans);
    open_map(command, object, map);
  }
  const cl_int code = command.submit(blocking, [&](cl_event* event) {
    cl_int result =
        downloads ? to.transfer(*object, *map, true, map->pointer, event) : to.mark(event);
    if (result == CL_SUCCESS && blocking != CL_FALSE &&
        (result = next.clWaitForEvents(1, event)) != CL_SUCCESS) {
      next.clReleaseEvent(*event);
    }
    return result;
  });
  if (code != CL_SUCCESS) {
    forget_map(family, map);
    return tools::refuse_call(code, out_code);
  }
  if (out_event != nullptr) disguise(*out_event, type);
  if (invalidates && blocking != CL_FALSE) {
    const Lock lock(state().mutex);
    if (!map->shares_bytes) mirror.discard(map->spans);
  }
  if (out_code != nullptr) *out_code = CL_SUCCESS;
  return map->pointer;
}

void* map_plain(Command& command, cl_bool blocking, const std::shared_ptr<Object>& object,
                const std::shared_ptr<Map>& map,
                const std::function<void*(cl_event*, cl_int*)>& enqueue, cl_int* out_code) {
  if (object) {
    const Lock lock(state().mutex);
    open_map(command, object, map);
  }
  void* pointer = nullptr;
  const cl_int code = command.submit(blocking, [&](cl_event* event) {
    cl_int result = CL_SUCCESS;
    pointer = enqueue(event, &result);
    const Lock lock(state().mutex);
    map->pointer = pointer;
    return result;
  });
  if (object && code != CL_SUCCESS) forget_map(*object->family, map);
  if (out_code != nullptr) *out_code = code;
  return pointer;
}

void* map_buffer(cl_command_queue queue, cl_mem mem, cl_bool blocking, cl_map_flags flags,
                 size_t offset, size_t bytes, cl_uint waits, const cl_event* wait_list,
                 cl_event* out_event, cl_int* out_code) {
  Command command("clEnqueueMapBuffer", out_event);
  const auto object = find_object(mem);
  const auto map = std::make_shared<Map>(
      Map{object.get(), nullptr, object ? buffer_spans(*object, offset, bytes) : Spans(), flags,
          Stack::here()});
  if (object && object->family->mirror && !object->image) {
    return map_mirror(command, {queue, mem, waits, wait_list}, blocking, object, map,
                      CL_COMMAND_MAP_BUFFER, out_event, out_code);
  }
  return map_plain(
      command, blocking, object, map,
      [&](cl_event* event, cl_int* code) {
        return next.clEnqueueMapBuffer(queue, mem, blocking, flags, offset, bytes, waits, wait_list,
                                       event, code);
      },
      out_code);
}

void* map_image(cl_command_queue queue, cl_mem mem, cl_bool blocking, cl_map_flags flags,
                const size_t* origin, const size_t* region, size_t* row_pitch, size_t* slice_pitch,
                cl_uint waits, const cl_event* wait_list, cl_event* out_event, cl_int* out_code) {
  Command command("clEnqueueMapImage", out_event);
  const auto object = find_object(mem);
  const auto map = std::make_shared<Map>(
      Map{object.get(), nullptr, object ? image_spans(*object, origin, region) : Spans(), flags,
          Stack::here()});
  if (!object || !object->family->mirror || !object->image) {
    return map_plain(
        command, blocking, object, map,
        [&](cl_event* event, cl_int* code) {
          return next.clEnqueueMapImage(queue, mem, blocking, flags, origin, region, row_pitch,
                                        slice_pitch, waits, wait_list, event, code);
        },
        out_code);
  }
  if (map->spans.empty() || row_pitch == nullptr ||
      (slice_pitch == nullptr && object->image->slice_pitch != 0)) {
    return tools::refuse_call(CL_INVALID_VALUE, out_code);
  }
  std::copy_n(origin, 3, map->origin.begin());
  std::copy_n(region, 3, map->region.begin());
  *row_pitch = object->image->row_pitch;
  if (slice_pitch != nullptr) *slice_pitch = object->image->slice_pitch;
  return map_mirror(command, {queue, mem, waits, wait_list}, blocking, object, map,
                    CL_COMMAND_MAP_IMAGE, out_event, out_code);
}

// Takes the newest map with that pointer out of the family, and judges what the host did with it.
std::shared_ptr<Map> close_map(const Command& command, const Object& object, const void* pointer) {
  auto& maps = object.family->maps;
  const auto found = std::find_if(maps.rbegin(), maps.rend(), [&](const auto& map) {
    return map->object == &object && map->pointer == pointer;
  });
  if (found == maps.rend()) {
    report(Kind::kUnmapWithoutMap, *object.subject, command.use(),
           "the pointer is not that of an open map of this object");
    return nullptr;
  }
  std::shared_ptr<Map> map = *found;
  maps.remove(map);
  if (map->writes()) count(*object.subject, Flow::kUnmapUp, map->spans.bytes());
  if (map->writes()) ++object.family->write_count;

  const Spans addresses = addresses_of(object, *map);
  if (!map->hash || map->shares_bytes || !object.family->mirror || is_incoming(addresses))
    return map;
  const bool changed = hash_of(addresses) != *map->hash;
  if (changed && !map->writes()) {
    report(Kind::kWriteThroughReadMap, *object.subject, command.use(),
           "the host wrote through a read-only map, and the device never got those bytes",
           map->where);
    object.family->mirror->settle(map->spans);
  } else if (!changed && map->writes()) {
    report(Kind::kNeedlessUpload, *object.subject, command.use(),
           "a write map uploaded bytes that the host had not changed", map->where);
  }
  return map;
}

cl_int unmap(cl_command_queue queue, cl_mem mem, void* pointer, cl_uint waits,
             const cl_event* wait_list, cl_event* out_event) {
  Command command("clEnqueueUnmapMemObject", out_event);
  const auto object = find_object(mem);
  const bool mirrored = object && object->family->mirror;
  std::shared_ptr<Map> map;
  void* source = pointer;
  if (object) {
    const Lock lock(state().mutex);
    map = close_map(command, *object, pointer);
    if (map) stop_watching_sources(addresses_of(*object, *map));
    if (map && mirrored && map->writes()) {
      // The device gets the bytes as they are now, whatever the host does to them afterwards.
      if (!is_incoming(addresses_of(*object, *map))) {
        const auto snapshot = std::make_shared<std::vector<char>>(map->spans.hull().bytes());
        for (const Span span : map->spans.shifted(0 - map->spans.hull().begin)) {
          std::memcpy(snapshot->data() + span.begin, static_cast<char*>(pointer) + span.begin,
                      span.bytes());
        }
        source = snapshot->data();
        command.then([snapshot](bool) {});
      }
      command.publishes(object, map->spans);
    }
  }
  if (mirrored && !map) return CL_INVALID_VALUE;
  const Enqueue to{queue, mem, waits, wait_list};
  const cl_int code = command.submit(CL_FALSE, [&](cl_event* event) {
    if (!mirrored)
      return next.clEnqueueUnmapMemObject(queue, mem, pointer, waits, wait_list, event);
    return map->writes() ? to.transfer(*object, *map, false, source, event) : to.mark(event);
  });
  if (code != CL_SUCCESS && map) {
    const Lock lock(state().mutex);
    object->family->maps.push_back(map);
  }
  if (code == CL_SUCCESS && mirrored && out_event != nullptr)
    disguise(*out_event, CL_COMMAND_UNMAP_MEM_OBJECT);
  return code;
}

}  // namespace

void install_map_hooks(cl_icd_dispatch& table) {
  table.clEnqueueMapBuffer = map_buffer;
  table.clEnqueueMapImage = map_image;
  table.clEnqueueUnmapMemObject = unmap;
}

}  // namespace zcopy::check
