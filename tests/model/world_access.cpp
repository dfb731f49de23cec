// Steps that use a buffer's bytes: kernels and maps.
#include "model/world.hpp"

namespace zcopy::model {

using tools::text;

Argument World::argument_for(zcopy_buffer* buffer, bool is_image) {
  Argument argument;
  cl_mem mem = zcopy_buffer_mem(buffer);
  if (is_image) {
    argument.image = mem;
  } else if (mem == nullptr &&
             zcopy_buffer_mem_offset(buffer, &mem, &argument.offset) == ZCOPY_OK) {
    argument.set = [mem](cl_kernel kernel, cl_uint index) {
      tools::check_opencl(clSetKernelArg(kernel, index, sizeof(cl_mem), &mem), "clSetKernelArg");
    };
  } else {
    argument.set = [buffer](cl_kernel kernel, cl_uint index) {
      check(zcopy_buffer_set_kernel_arg(buffer, kernel, index));
    };
  }
  return argument;
}

// The bytes of the span, without an image's padding.
std::vector<Span> World::rows_of(const Object* object, Span span) {
  if (object == nullptr || object->image_pitch == 0) return {span};
  std::vector<Span> rows;
  for (size_t first = 0; first < span.bytes; first += object->image_pitch) {
    rows.push_back(span.part(first, 4 * Rig::kImageWidth));
  }
  return rows;
}

void World::enqueue_kernel(const cl::CommandQueue& queue, const Argument& argument,
                           const std::vector<Span>& rows, zcopy_access access,
                           const std::string& what) {
  Expected before;
  auto next = static_cast<uint8_t>(random_());
  const uint8_t first = next;
  for (const Span& row : rows) {
    for (int16_t& byte : std::span(row.expected(), row.bytes)) {
      before.push_back(byte);
      if (!reads(access)) byte = next++;
      if (access == ZCOPY_READ_WRITE && byte != kUndefined) byte = static_cast<uint8_t>(byte + 1);
    }
  }
  const size_t bytes = before.size();
  if (!reads(access)) return rig_.fill(queue, argument, bytes, first);
  const cl::Buffer witness(queue.getInfo<CL_QUEUE_CONTEXT>(), CL_MEM_READ_WRITE, bytes);
  rig_.observe(queue, argument, witness, bytes);
  witnesses_.push_back({"what a kernel read of " + what, before, [queue, witness, bytes] {
                          Bytes seen(bytes);
                          queue.enqueueReadBuffer(witness, CL_TRUE, 0, bytes, seen.data());
                          return seen;
                        }});
  if (writes(access)) rig_.bump(queue, argument, bytes);
}

void World::launch(const cl::CommandQueue& queue, const Argument& argument,
                   const std::vector<Span>& rows, zcopy_access access, const std::string& what) {
  call(text("launch on ", name_of(queue), " to ", zcopy_access_name(access), " ", what), {},
       Blocks::kMaybe, [&] {
         enqueue_kernel(queue, argument, rows, access, what);
         return ZCOPY_OK;
       });
}

void World::launch() {
  const Handle* handle = some_handle();
  if (handle == nullptr || handle->root->bound) return;
  Object& object = handle->object();
  auto access = static_cast<zcopy_access>(1 + below(3));
  if (!writes(object.device_access)) access = ZCOPY_READ;
  if (!reads(object.device_access) || (object.image_pitch != 0 && writes(access)))
    access = ZCOPY_WRITE;
  if (!launch_outcome(*handle, writes(access)).may_succeed || object.stale) return;

  // Any queue of the context may read what the device cannot write, once it has arrived.
  cl::CommandQueue queue = some_queue();
  if (writes(object.device_access) || object.has_writers ||
      queue.getInfo<CL_QUEUE_CONTEXT>()() != object.context) {
    queue = handle->root->home;
  }
  const bool shared = roots_of(object).size() > 1 || object.was_shared;
  if (shared && object.has_writers && object.last_writer() != queue()) return;
  object.has_readers |= queue() != handle->root->home() || shared;
  object.was_launched = true;
  launch(queue, argument_for(handle->buffer, object.image_pitch != 0),
         rows_of(&object, handle->span), access, name_of(*handle));
}

void World::map() {
  Handle* handle = some_handle();
  if (handle == nullptr) return;
  Object& object = handle->object();
  Span span = some_of(handle->span);
  if (object.image_pitch != 0) span = handle->span;
  const auto access = static_cast<zcopy_access>(one_in(3) ? 1 : 1 + below(4));
  const bool async = one_in(3);
  // zcopy cannot know that the test has protected the pages.
  if (writes(access) && span.memory->constant && span.memory->host != nullptr) return;
  if (writes(access) ? !may_change(object) : object.was_shared && object.has_writers) return;
  const Outcome outcome = map_outcome(*handle, span, access, true);
  if (outcome.may_succeed) await_other_users(*handle, span);

  const std::vector<cl_event> after =
      async ? some_events(handle->root->home) : std::vector<cl_event>();
  void* address = nullptr;
  cl_event ready = nullptr;
  const size_t offset = span.offset - handle->span.offset;
  if (!call(text(async ? "map without waiting " : "map ", name_of(span), " of ", name_of(*handle),
                 " to ", zcopy_access_name(access)),
            outcome, async ? Blocks::kNever : Blocks::kMaybe, [&] {
              return async ? zcopy_buffer_map_async(handle->buffer, access, offset, span.bytes,
                                                    after.size(), after.data(), &address, &ready)
                           : zcopy_buffer_map_range(handle->buffer, access, offset, span.bytes,
                                                    &address);
            })) {
    return;
  }
  if (span.memory->host != nullptr && address != span.host())
    tools::refuse("the map of wrapped memory gave another address");
  if (handle->map) {
    const Event unwanted(ready);
    ++handle->map->depth;
    return;
  }
  std::shared_ptr<Region> region = region_around(object, span, access);
  const bool opens = !region;
  if (opens) region = std::make_shared<Region>(Region{span, access});
  handle->map = Map{span, access, region, static_cast<uint8_t*>(address), Event(ready), opens};
  if (opens && access == ZCOPY_OVERWRITE) {
    for (const Span& row : rows_of(&object, span))
      std::fill_n(row.expected(), row.bytes, kUndefined);
  }
  if (!async || one_in(2)) touch(*handle);
}

// zcopy orders a call on a buffer after all work on that buffer. Other users of the same host
// memory are the caller's to wait for.
void World::await_other_users(const Handle& handle, Span span) {
  if (objects_over(span).size() > 1 || is_bound_as_pointer(span)) return await(span, true);
  for (auto next = borrowed_.begin(); next != borrowed_.end();) {
    if (!next->span.overlaps(span) || next->through == &handle.object()) {
      ++next;
      continue;
    }
    const Borrowed borrowed = *next;
    next = borrowed_.erase(next);
    await(borrowed);
  }
}

void World::touch(Handle& handle) {
  Map& map = *handle.map;
  if (!handle.attached() || (writes(map.access) && !may_change(handle.object()))) return;
  // A copy may have been started since the map, by another way to the same bytes.
  if (std::exchange(map.touched, true) || map.ready) await(map.span, true);
  call(text("the host uses the map of ", name_of(handle)), {}, Blocks::kMaybe, [&] {
    map.ready.wait();
    return ZCOPY_OK;
  });
  const bool writes_all = map.access == ZCOPY_OVERWRITE || one_in(2);
  for (const Span& row : rows_of(&handle.object(), map.span)) {
    uint8_t* address = map.address + (row.offset - map.span.offset);
    if (reads(map.access))
      compare("the map of " + name_of(handle), address, row.expected(), row.bytes);
    if (writes(map.access)) scribble(address, row.part(0, writes_all ? row.bytes : row.bytes / 2));
  }
}

void World::touch_map() {
  Handle* handle = some_handle();
  if (handle != nullptr && handle->map) touch(*handle);
}

void World::unmapped(Handle& handle) {
  handle.map->region->opener_has_left |= handle.map->opened_region;
  if (writes(handle.map->region->access)) changed(handle.object(), handle.root->home);
  handle.map.reset();
}

void World::changed(Object& object, const cl::CommandQueue& queue) {
  object.has_readers |= object.has_writers && object.was_shared && object.last_writer() != queue();
  object.has_writers = true;
  object.last_writer = queue;
}

void World::unmap() {
  Handle* handle = some_handle();
  for (int tries = 0; tries < 3 && handle != nullptr && !handle->map; ++tries)
    handle = some_handle();
  if (handle == nullptr) return;
  Outcome outcome;
  outcome.refuse_if(!handle->attached(), ZCOPY_ERROR_RELEASED);
  outcome.refuse_if(!handle->map, ZCOPY_ERROR_NOT_MAPPED);
  const bool async = one_in(3);
  const std::vector<cl_event> after =
      async ? some_events(handle->root->home) : std::vector<cl_event>();
  if (call(text("unmap ", name_of(*handle)), outcome, Blocks::kUnlessImported,
           [&] {
             return async ? zcopy_buffer_unmap_async(handle->buffer, after.size(), after.data(),
                                                     nullptr)
                          : zcopy_buffer_unmap(handle->buffer);
           }) &&
      --handle->map->depth == 0) {
    unmapped(*handle);
  }
}

}  // namespace zcopy::model
