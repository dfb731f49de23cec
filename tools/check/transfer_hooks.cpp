// Reads, writes, copies and fills.
#include "check/command.hpp"
#include "check/copying_drivers.hpp"
#include "check/layer.hpp"

namespace zcopy::checker {
namespace {

Part of_buffer(cl_mem mem, size_t offset, size_t bytes) {
  auto object = find_object(mem);
  return {object, object ? buffer_spans(*object, offset, bytes) : Spans()};
}

Part of_image(cl_mem mem, const size_t* origin, const size_t* region) {
  auto object = find_object(mem);
  return {object, object ? image_spans(*object, origin, region) : Spans()};
}

Part of_rect(cl_mem mem, const size_t* origin, const size_t* region, size_t row_pitch,
             size_t slice_pitch) {
  auto object = find_object(mem);
  if (!object || origin == nullptr || region == nullptr) return {};
  const size_t size = object->subject->bytes;
  if (region[1] > size || region[2] > size || region[1] * region[2] > size) return {};
  const Spans spans =
      Spans(rect_rows(origin, region, row_pitch, slice_pitch)).shifted(object->origin);
  return {object, (spans - object->whole()).empty() ? spans : Spans()};
}

Spans host_rect(const Part& part, const void* host, const size_t* origin, const size_t* region,
                size_t row_pitch, size_t slice_pitch) {
  if (!part || origin == nullptr || host == nullptr) return {};
  return Spans(rect_rows(origin, region, row_pitch, slice_pitch)).shifted(address_of(host));
}

Spans host_pixels(const Part& part, const void* host, const size_t* region, size_t row_pitch,
                  size_t slice_pitch) {
  if (!part || host == nullptr) return {};
  const ImageLayout& image = *part.object->image;
  return Spans(pixel_rows(region, image.pixel_bytes, image.rows_are_slices, row_pitch, slice_pitch))
      .shifted(address_of(host));
}

bool is_own_memory(const Part& part, const Spans& addresses) {
  const auto& mirror = part.object->family->mirror;
  return mirror && mirror->addresses(part.spans) == addresses;
}

cl_int read(const char* name, const Part& part, const Spans& addresses, cl_bool blocking,
            const Call& call) {
  const bool is_sound = part && addresses.hull().begin != 0;
  if (is_sound && !host_may(*part.object, true, false)) return CL_INVALID_OPERATION;
  Command command(name, call.first);
  if (is_sound) {
    const Lock lock(state().mutex);
    count(*part.object->subject, Flow::kRead, part.spans.bytes());
    command.check_written(*part.object, part.spans);
    if (is_own_memory(part, addresses)) {
      command.check_maps(part.object, part.spans, true);
      command.touches(*part.object, {part.spans, false});
      command.fetches(part.object, part.spans);
    } else {
      command.reads(part.object, part.spans);
      command.downloads_to(*part.object, addresses, blocking != CL_FALSE);
    }
  } else if (!part.object) {
    const Lock lock(state().mutex);
    expect_anything();
  }
  return command.submit(blocking, call.second);
}

cl_int write(const char* name, const Part& part, const void* source, const Spans& addresses,
             cl_bool blocking, const Enqueue& enqueue, const Write& call) {
  const bool is_sound = part && addresses.hull().begin != 0;
  if (is_sound && !host_may(*part.object, false, true)) return CL_INVALID_OPERATION;
  Command command(name, enqueue);
  if (is_sound) {
    const Lock lock(state().mutex);
    count(*part.object->subject, Flow::kWrite, part.spans.bytes());
    command.uploads_from(*part.object, addresses, blocking != CL_FALSE);
    if (is_own_memory(part, addresses)) {
      command.check_maps(part.object, part.spans, true);
      command.touches(*part.object, {part.spans, true});
      command.publishes(part.object, part.spans);
    } else {
      command.writes(part.object, part.spans);
    }
  } else if (!part.object) {
    const Lock lock(state().mutex);
    expect_anything();
  }
  return command.submit(blocking, [&](cl_event* event) {
    return write_in_turn({enqueue.queue, enqueue.waits, enqueue.wait_list, event}, source,
                         is_sound ? addresses : Spans(), call);
  });
}

// A fill is a copy from nowhere.
cl_int copy(const char* name, const Part& from, const Part& to, const Call& call) {
  Command command(name, call.first);
  {
    const Lock lock(state().mutex);
    if (from && to) {
      command.copies(from, to);
    } else if (from) {
      command.reads(from.object, from.spans);
    } else if (to) {
      command.writes(to.object, to.spans);
    } else if (to.object) {
      // The size is that of a region of an image that the checker does not know.
      to.object->family->mark_written(to.object->whole());
    }
  }
  return command.submit(CL_FALSE, call.second);
}

using Queue = cl_command_queue;
using Sizes = const size_t*;

void install_buffer_hooks(cl_icd_dispatch& table) {
  table.clEnqueueReadBuffer = [](Queue q, cl_mem mem, cl_bool blocking, size_t offset, size_t bytes,
                                 void* host, auto... events) {
    return read(
        "clEnqueueReadBuffer", of_buffer(mem, offset, bytes), {address_of(host), bytes}, blocking,
        split_call(next.clEnqueueReadBuffer, q, mem, blocking, offset, bytes, host, events...));
  };
  table.clEnqueueWriteBuffer = [](Queue q, cl_mem mem, cl_bool blocking, size_t offset,
                                  size_t bytes, const void* host, auto... events) {
    return write("clEnqueueWriteBuffer", of_buffer(mem, offset, bytes), host,
                 {address_of(host), bytes}, blocking, {q, events...},
                 [&](const void* from, const Enqueue& at) {
                   return next.clEnqueueWriteBuffer(q, mem, blocking, offset, bytes, from, at.waits,
                                                    at.wait_list, at.event);
                 });
  };
  table.clEnqueueCopyBuffer = [](Queue q, cl_mem from, cl_mem to, size_t from_offset,
                                 size_t to_offset, size_t bytes, auto... events) {
    return copy("clEnqueueCopyBuffer", of_buffer(from, from_offset, bytes),
                of_buffer(to, to_offset, bytes),
                split_call(next.clEnqueueCopyBuffer, q, from, to, from_offset, to_offset, bytes,
                           events...));
  };
  table.clEnqueueFillBuffer = [](Queue q, cl_mem mem, const void* pattern, size_t pattern_bytes,
                                 size_t offset, size_t bytes, auto... events) {
    return copy("clEnqueueFillBuffer", {}, of_buffer(mem, offset, bytes),
                split_call(next.clEnqueueFillBuffer, q, mem, pattern, pattern_bytes, offset, bytes,
                           events...));
  };
}

void install_rect_hooks(cl_icd_dispatch& table) {
  table.clEnqueueReadBufferRect =
      [](Queue q, cl_mem mem, cl_bool blocking, Sizes origin, Sizes host_origin, Sizes region,
         size_t row, size_t slice, size_t host_row, size_t host_slice, void* host, auto... events) {
        const Part part = of_rect(mem, origin, region, row, slice);
        return read("clEnqueueReadBufferRect", part,
                    host_rect(part, host, host_origin, region, host_row, host_slice), blocking,
                    split_call(next.clEnqueueReadBufferRect, q, mem, blocking, origin, host_origin,
                               region, row, slice, host_row, host_slice, host, events...));
      };
  table.clEnqueueWriteBufferRect = [](Queue q, cl_mem mem, cl_bool blocking, Sizes origin,
                                      Sizes host_origin, Sizes region, size_t row, size_t slice,
                                      size_t host_row, size_t host_slice, const void* host,
                                      auto... events) {
    const Part part = of_rect(mem, origin, region, row, slice);
    return write("clEnqueueWriteBufferRect", part, host,
                 host_rect(part, host, host_origin, region, host_row, host_slice), blocking,
                 {q, events...}, [&](const void* from, const Enqueue& at) {
                   return next.clEnqueueWriteBufferRect(q, mem, blocking, origin, host_origin,
                                                        region, row, slice, host_row, host_slice,
                                                        from, at.waits, at.wait_list, at.event);
                 });
  };
  table.clEnqueueCopyBufferRect = [](Queue q, cl_mem from, cl_mem to, Sizes from_origin,
                                     Sizes to_origin, Sizes region, size_t from_row,
                                     size_t from_slice, size_t to_row, size_t to_slice,
                                     auto... events) {
    return copy("clEnqueueCopyBufferRect", of_rect(from, from_origin, region, from_row, from_slice),
                of_rect(to, to_origin, region, to_row, to_slice),
                split_call(next.clEnqueueCopyBufferRect, q, from, to, from_origin, to_origin,
                           region, from_row, from_slice, to_row, to_slice, events...));
  };
}

void install_image_hooks(cl_icd_dispatch& table) {
  table.clEnqueueReadImage = [](Queue q, cl_mem mem, cl_bool blocking, Sizes origin, Sizes region,
                                size_t row, size_t slice, void* host, auto... events) {
    const Part part = of_image(mem, origin, region);
    return read("clEnqueueReadImage", part, host_pixels(part, host, region, row, slice), blocking,
                split_call(next.clEnqueueReadImage, q, mem, blocking, origin, region, row, slice,
                           host, events...));
  };
  table.clEnqueueWriteImage = [](Queue q, cl_mem mem, cl_bool blocking, Sizes origin, Sizes region,
                                 size_t row, size_t slice, const void* host, auto... events) {
    const Part part = of_image(mem, origin, region);
    return write("clEnqueueWriteImage", part, host, host_pixels(part, host, region, row, slice),
                 blocking, {q, events...}, [&](const void* from, const Enqueue& at) {
                   return next.clEnqueueWriteImage(q, mem, blocking, origin, region, row, slice,
                                                   from, at.waits, at.wait_list, at.event);
                 });
  };
  table.clEnqueueCopyImage = [](Queue q, cl_mem from, cl_mem to, Sizes from_origin, Sizes to_origin,
                                Sizes region, auto... events) {
    return copy("clEnqueueCopyImage", of_image(from, from_origin, region),
                of_image(to, to_origin, region),
                split_call(next.clEnqueueCopyImage, q, from, to, from_origin, to_origin, region,
                           events...));
  };
  table.clEnqueueCopyImageToBuffer = [](Queue q, cl_mem from, cl_mem to, Sizes origin, Sizes region,
                                        size_t offset, auto... events) {
    const Part pixels = of_image(from, origin, region);
    return copy("clEnqueueCopyImageToBuffer", pixels, of_buffer(to, offset, pixels.spans.bytes()),
                split_call(next.clEnqueueCopyImageToBuffer, q, from, to, origin, region, offset,
                           events...));
  };
  table.clEnqueueCopyBufferToImage = [](Queue q, cl_mem from, cl_mem to, size_t offset,
                                        Sizes origin, Sizes region, auto... events) {
    const Part pixels = of_image(to, origin, region);
    return copy("clEnqueueCopyBufferToImage", of_buffer(from, offset, pixels.spans.bytes()), pixels,
                split_call(next.clEnqueueCopyBufferToImage, q, from, to, offset, origin, region,
                           events...));
  };
  table.clEnqueueFillImage = [](Queue q, cl_mem mem, const void* colour, Sizes origin, Sizes region,
                                auto... events) {
    return copy("clEnqueueFillImage", {}, of_image(mem, origin, region),
                split_call(next.clEnqueueFillImage, q, mem, colour, origin, region, events...));
  };
}

}  // namespace

void install_transfer_hooks(cl_icd_dispatch& table) {
  install_buffer_hooks(table);
  install_rect_hooks(table);
  install_image_hooks(table);
}

}  // namespace zcopy::checker
