// Maps and unmaps. For a mirror they are carried out as reads and writes of the driver's object.
#include <algorithm>

#include "check/allowance.hpp"
#include "check/command.hpp"
#include "check/copying_drivers.hpp"
#include "check/layer.hpp"
#include "check/loans.hpp"
#include "check/window.hpp"

namespace zcopy::checker {
namespace {

using MapCall = std::function<void*(cl_event*, cl_int*)>;

cl_int mark(const Enqueue& at, cl_event* event) {
  return next.clEnqueueMarkerWithWaitList(at.queue, at.waits, at.wait_list, event);
}

// Moves a map's bytes between the driver's object and `host`.
cl_int transfer(const Enqueue& at, const Map& map, bool down, void* host, cl_event* event) {
  const Object& object = *map.object;
  const auto move = [&](auto read, auto write, auto... place) {
    return down
               ? read(at.queue, object.mem, CL_FALSE, place..., host, at.waits, at.wait_list, event)
               : write(at.queue, object.mem, CL_FALSE, place..., host, at.waits, at.wait_list,
                       event);
  };
  return object.image ? move(next.clEnqueueReadImage, next.clEnqueueWriteImage, map.origin.data(),
                             map.region.data(), map.row_pitch, map.slice_pitch)
                      : move(next.clEnqueueReadBuffer, next.clEnqueueWriteBuffer,
                             map.spans.hull().begin - object.origin, map.spans.bytes());
}

// Call it once the pointer and the pitches are known.
void lay_out(Map& map) {
  if (!map.object->image) {
    map.layout = {0, map.spans.bytes()};
    return;
  }
  constexpr std::array<size_t, 3> kCorner{};
  ImageLayout mapped = *map.object->image;
  mapped.row_pitch = map.row_pitch;
  mapped.slice_pitch = map.slice_pitch;
  map.layout = Spans(mapped.rows(kCorner.data(), map.region.data()));
}

bool is_open(const Family& family, const std::shared_ptr<Map>& map) {
  return std::ranges::find(family.maps, map) != family.maps.end();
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
  command.maps(*object, *map);
  if (!map->keeps_bytes() || (map->writes() && !family.mirror)) return;
  command.then([object, map](bool succeeded) {
    if (!succeeded || map->layout.empty() || !is_open(*object->family, map)) return;
    const Allowance allowance(*object->subject, map->layout.bytes());
    if (allowance) map->hash = hash_of(map->addresses());
  });
}

void forget_map(Family& family, const std::shared_ptr<Map>& map) {
  const Lock lock(state().mutex);
  family.maps.remove(map);
}

void* map_mirror(const char* name, const Enqueue& enqueue, cl_bool blocking,
                 const std::shared_ptr<Object>& object, const std::shared_ptr<Map>& map,
                 cl_int* out_code) {
  const bool invalidates = (map->flags & CL_MAP_WRITE_INVALIDATE_REGION) != 0;
  if (map->spans.empty() || (invalidates && map->keeps_bytes()) ||
      map->flags > CL_MAP_WRITE_INVALIDATE_REGION) {
    return tools::refuse_call(CL_INVALID_VALUE, out_code);
  }
  if (!host_may(*object, (map->flags & CL_MAP_READ) != 0, map->writes())) {
    return tools::refuse_call(CL_INVALID_OPERATION, out_code);
  }
  Command command(name, enqueue);
  command.disguise_as(object->image ? CL_COMMAND_MAP_IMAGE : CL_COMMAND_MAP_BUFFER);
  Family& family = *object->family;
  Mirror& mirror = *family.mirror;
  map->where = command.use().where;
  map->pointer = mirror.host() + map->spans.hull().begin;
  lay_out(*map);
  bool downloads = map->keeps_bytes();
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
    if (family.mapped().covers(map->spans)) downloads = false;
    if (downloads) command.fetches(object, map->spans);
    if (!downloads) mirror.begin_transfer(map->spans);
    open_map(command, object, map);
    command.then([](bool) {});  // It needs an event to wait for.
  }
  const cl_int code = command.submit(blocking, [&](cl_event* event) {
    cl_int result =
        downloads ? transfer(enqueue, *map, true, map->pointer, event) : mark(enqueue, event);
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
  if (invalidates && blocking != CL_FALSE) {
    const Lock lock(state().mutex);
    if (!map->shares_bytes) mirror.discard(map->spans);
  }
  if (out_code != nullptr) *out_code = CL_SUCCESS;
  return map->pointer;
}

// Needs State::mutex.
void open_window(const Command& command, const Object& object, Map& map) {
  if (object.family->is_foreign || object.family->maps.size() != 1 || map.layout.empty() ||
      object.subject->ignores(Kind::kUnmappedAccess) || !can_trap(map.pointer) ||
      !command.is_sampled(0))
    return;
  if (const Allowance allowance(*object.subject, map.layout.bytes()); allowance)
    map.window = Window::open(map.pointer, map.layout);
}

void* map_plain(const char* name, const Enqueue& enqueue, cl_bool blocking,
                const std::shared_ptr<Object>& object, const std::shared_ptr<Map>& map,
                const MapCall& call, cl_int* out_code) {
  Command command(name, enqueue);
  map->where = command.use().where;
  if (object) {
    const Lock lock(state().mutex);
    open_map(command, object, map);
  }
  const cl_int code = command.submit(blocking, [&](cl_event* event) {
    cl_int result = CL_SUCCESS;
    void* pointer = call(event, &result);
    const Lock lock(state().mutex);
    map->pointer = pointer;
    if (!object || result != CL_SUCCESS) return result;
    lay_out(*map);
    if (blocking != CL_FALSE) open_window(command, *object, *map);
    return result;
  });
  if (object && code != CL_SUCCESS) forget_map(*object->family, map);
  if (out_code != nullptr) *out_code = code;
  return map->given();
}

void* map_buffer(cl_command_queue queue, cl_mem mem, cl_bool blocking, cl_map_flags flags,
                 size_t offset, size_t bytes, cl_uint waits, const cl_event* wait_list,
                 cl_event* out_event, cl_int* out_code) {
  constexpr const char* kName = "clEnqueueMapBuffer";
  const Enqueue enqueue{queue, waits, wait_list, out_event};
  const auto object = find_object(mem);
  const auto map = std::make_shared<Map>(Map{
      object.get(), nullptr, object ? buffer_spans(*object, offset, bytes) : Spans(), flags, {}});
  if (object && object->family->mirror && !object->image)
    return map_mirror(kName, enqueue, blocking, object, map, out_code);
  const MapCall call = [&](cl_event* event, cl_int* code) {
    return next.clEnqueueMapBuffer(queue, mem, blocking, flags, offset, bytes, waits, wait_list,
                                   event, code);
  };
  return map_plain(kName, enqueue, blocking, object, map, call, out_code);
}

void* map_image(cl_command_queue queue, cl_mem mem, cl_bool blocking, cl_map_flags flags,
                const size_t* origin, const size_t* region, size_t* row_pitch, size_t* slice_pitch,
                cl_uint waits, const cl_event* wait_list, cl_event* out_event, cl_int* out_code) {
  constexpr const char* kName = "clEnqueueMapImage";
  const Enqueue enqueue{queue, waits, wait_list, out_event};
  const auto object = find_object(mem);
  const auto map = std::make_shared<Map>(Map{
      object.get(), nullptr, object ? image_spans(*object, origin, region) : Spans(), flags, {}});
  if (!map->spans.empty()) {
    std::copy_n(origin, 3, map->origin.begin());
    std::copy_n(region, 3, map->region.begin());
  }
  if (!object || !object->family->mirror || !object->image) {
    const MapCall call = [&](cl_event* event, cl_int* code) {
      void* pointer = next.clEnqueueMapImage(queue, mem, blocking, flags, origin, region, row_pitch,
                                             slice_pitch, waits, wait_list, event, code);
      if (pointer != nullptr) map->row_pitch = *row_pitch;
      if (pointer != nullptr && slice_pitch != nullptr) map->slice_pitch = *slice_pitch;
      return pointer;
    };
    return map_plain(kName, enqueue, blocking, object, map, call, out_code);
  }
  if (map->spans.empty() || row_pitch == nullptr ||
      (slice_pitch == nullptr && object->image->slice_pitch != 0)) {
    return tools::refuse_call(CL_INVALID_VALUE, out_code);
  }
  *row_pitch = map->row_pitch = object->image->row_pitch;
  map->slice_pitch = object->image->slice_pitch;
  if (slice_pitch != nullptr) *slice_pitch = map->slice_pitch;
  return map_mirror(kName, enqueue, blocking, object, map, out_code);
}

// Judges what the host did with a map. Needs State::mutex.
void judge_map(const Command& command, const Object& object, const Map& map) {
  const auto& mirror = object.family->mirror;
  if (!map.hash || map.shares_bytes || (!mirror && !map.window) || is_incoming(map.addresses()))
    return;
  const bool changed = hash_of(map.addresses()) != *map.hash;
  if (changed && !map.writes()) {
    report(Kind::kWriteThroughReadMap, *object.subject, command.use().at(map.where),
           "the host wrote through a read-only map, and the device never got those bytes");
    if (mirror) mirror->settle(map.spans);
  } else if (!changed && map.writes()) {
    report(Kind::kNeedlessUpload, *object.subject, command.use().at(map.where),
           "a write map uploaded bytes that the host had not changed");
  }
}

Hazard after_unmap(const Command& command, const Object& object, bool bans_writes) {
  return {Kind::kUnmappedAccess, object.subject, command.use(),
          "the host used a map's pointer after its unmap", bans_writes};
}

// These two need State::mutex, and return how to carry the unmap out.
Submit unmap_mirror(Command& command, const std::shared_ptr<Object>& object,
                    const std::shared_ptr<Map>& map) {
  const Enqueue enqueue = command.enqueue();
  const Family& family = *object->family;
  void* source = map->pointer;
  // The device gets the bytes as they are now, whatever the host does to them afterwards.
  if (map->writes() && !is_incoming(map->addresses())) {
    const auto snapshot = std::make_shared<std::vector<char>>(map->layout.hull().end);
    copy_spans(snapshot->data(), map->pointer, map->layout);
    source = snapshot->data();
    command.then([snapshot](bool) {});
  }
  if (map->writes()) command.publishes(object, map->spans);
  if (!family.is_wrapped && family.maps.empty() && state().order.known().covers(family.borrowers) &&
      !object->subject->ignores(Kind::kUnmappedAccess) && command.is_sampled(0))
    family.mirror->trap_host(after_unmap(command, *object, false));
  return [=](cl_event* event) {
    if (!map->writes()) return mark(enqueue, event);
    return write_in_turn({enqueue.queue, enqueue.waits, enqueue.wait_list, event}, source,
                         map->layout.shifted(address_of(source)),
                         [&](const void* from, const Enqueue& at) {
                           return transfer(at, *map, false, const_cast<void*>(from), at.event);
                         });
  };
}

Submit unmap_plain(Command& command, const Object& object, const std::shared_ptr<Map>& map,
                   bool is_in_use) {
  const Enqueue enqueue = command.enqueue();
  const bool writes_later = map->window && map->writes() && is_incoming(map->addresses());
  if (map->window && map->writes() && !writes_later)
    map->window->write_back(map->pointer, map->layout);
  if (map->window && is_in_use) command.then([map](bool) {});
  return [=, mem = object.mem](cl_event* event) {
    cl_event unmapped = nullptr;
    cl_int code = next.clEnqueueUnmapMemObject(enqueue.queue, mem, map->pointer, enqueue.waits,
                                               enqueue.wait_list, writes_later ? &unmapped : event);
    if (code != CL_SUCCESS || !writes_later) return code;
    code = transfer({enqueue.queue, 1, &unmapped}, *map, false, map->given(), event);
    next.clReleaseEvent(unmapped);
    return code;
  };
}

cl_int unmap(cl_command_queue queue, cl_mem mem, void* pointer, cl_uint waits,
             const cl_event* wait_list, cl_event* out_event) {
  auto [enqueue, submit] =
      split_call(next.clEnqueueUnmapMemObject, queue, mem, pointer, waits, wait_list, out_event);
  Command command("clEnqueueUnmapMemObject", enqueue);
  command.disguise_as(CL_COMMAND_UNMAP_MEM_OBJECT);
  std::unique_lock lock(state().mutex);
  const auto object = state().find(mem);
  const auto map = object ? command.unmaps(*object, pointer) : nullptr;
  const bool mirrored = object && object->family->mirror;
  const bool is_in_use = map && (is_lent(map->addresses()) || is_incoming(map->addresses()));
  if (is_in_use) object->family->borrowers = state().order.everything();
  if (map) {
    show_targets(map->addresses());
    judge_map(command, *object, *map);
    stop_watching_sources(map->addresses());
    if (!object->family->is_wrapped) forget_loans(map->addresses());
    submit = mirrored ? unmap_mirror(command, object, map)
                      : unmap_plain(command, *object, map, is_in_use);
  } else if (mirrored) {
    submit = [](cl_event*) { return CL_INVALID_VALUE; };
  } else if (!object) {
    expect_anything();
  }
  lock.unlock();
  const cl_int code = command.submit(CL_FALSE, submit);
  lock.lock();
  if (map && code != CL_SUCCESS) {
    object->family->maps.push_back(map);
    clear_traps(map->addresses());
  } else if (map && map->window && !is_in_use) {
    Window::shut(map->window, after_unmap(command, *object, true));
  }
  return code;
}

}  // namespace

void install_map_hooks(cl_icd_dispatch& table) {
  table.clEnqueueMapBuffer = map_buffer;
  table.clEnqueueMapImage = map_image;
  table.clEnqueueUnmapMemObject = unmap;
}

}  // namespace zcopy::checker
