// Reads, writes, copies and fills.
#include "check/command.hpp"

namespace zcopy::check {
namespace {

using Lock = std::scoped_lock<std::mutex>;
using Submit = std::function<cl_int(cl_event*)>;

// The bytes of an object that a command touches. They are empty if the driver will refuse it.
struct Part {
  std::shared_ptr<Object> object;
  Spans spans;

  explicit operator bool() const { return !spans.empty(); }
};

Part of_buffer(cl_mem mem, size_t offset, size_t bytes) {
  auto object = find_object(mem);
  return {object, object ? buffer_spans(*object, offset, bytes) : Spans()};
}

Part of_image(cl_mem mem, const size_t* origin, const size_t* region) {
  auto object = find_object(mem);
  return {object, object ? image_spans(*object, origin, region) : Spans()};
}

Rows rect_rows(const size_t* origin, const size_t* region, size_t row_pitch, size_t slice_pitch) {
  if (row_pitch == 0) row_pitch = region[0];
  if (slice_pitch == 0) slice_pitch = row_pitch * region[1];
  return {origin[0] + origin[1] * row_pitch + origin[2] * slice_pitch,
          region[0],
          region[1],
          region[2],
          row_pitch,
          slice_pitch};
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
  if (!part) return {};
  constexpr std::array<size_t, 3> kCorner{};
  const ImageLayout& image = *part.object->image;
  const std::array<size_t, 3> bytes{region[0] * image.pixel_bytes, region[1], region[2]};
  if (image.rows_are_slices && slice_pitch != 0) row_pitch = slice_pitch;
  return host_rect(part, host, kCorner.data(), bytes.data(), row_pitch, slice_pitch);
}

bool is_own_memory(const Part& part, const Spans& addresses) {
  const auto& mirror = part.object->family->mirror;
  return mirror && mirror->addresses(part.spans) == addresses;
}

cl_int read(const char* name, const Part& part, const Spans& addresses, cl_bool blocking,
            cl_event* event, const Submit& submit) {
  Command command(name, event);
  if (part && addresses.hull().begin != 0) {
    if (!host_may(*part.object, true, false)) return CL_INVALID_OPERATION;
    const Lock lock(state().mutex);
    count(*part.object->subject, Flow::kRead, part.spans.bytes());
    if (is_own_memory(part, addresses)) {
      command.check_maps(part.object, true);
      command.fetches(part.object, part.spans);
    } else {
      command.reads(part.object, part.spans);
      command.fills_host(addresses);
    }
  }
  return command.submit(blocking, submit);
}

cl_int write(const char* name, const Part& part, const Spans& addresses, cl_bool blocking,
             cl_event* event, const Submit& submit) {
  Command command(name, event);
  if (part && addresses.hull().begin != 0) {
    if (!host_may(*part.object, false, true)) return CL_INVALID_OPERATION;
    const Lock lock(state().mutex);
    count(*part.object->subject, Flow::kWrite, part.spans.bytes());
    spring_traps(addresses);
    if (blocking == CL_FALSE) command.borrows_host(*part.object, addresses);
    if (is_own_memory(part, addresses)) {
      command.check_maps(part.object, true);
      command.publishes(part.object, part.spans);
    } else {
      command.writes(part.object);
    }
  }
  return command.submit(blocking, submit);
}

// A fill is a copy from nowhere.
cl_int copy(const char* name, const Part& from, const Part& to, cl_event* event,
            const Submit& submit) {
  Command command(name, event);
  {
    const Lock lock(state().mutex);
    if (from) command.reads(from.object, from.spans);
    if (to) command.writes(to.object);
    if (from) count(*from.object->subject, Flow::kCopyOut, from.spans.bytes());
    if (from && to) count(*to.object->subject, Flow::kCopyIn, to.spans.bytes());
  }
  return command.submit(CL_FALSE, submit);
}

using Queue = cl_command_queue;
using Sizes = const size_t*;
using Events = const cl_event*;

void install_buffer_hooks(cl_icd_dispatch& table) {
  table.clEnqueueReadBuffer = [](Queue q, cl_mem mem, cl_bool blocking, size_t offset, size_t bytes,
                                 void* host, cl_uint n, Events waits, cl_event* out) {
    return read("clEnqueueReadBuffer", of_buffer(mem, offset, bytes), {address_of(host), bytes},
                blocking, out, [&](cl_event* e) {
                  return next.clEnqueueReadBuffer(q, mem, blocking, offset, bytes, host, n, waits,
                                                  e);
                });
  };
  table.clEnqueueWriteBuffer = [](Queue q, cl_mem mem, cl_bool blocking, size_t offset,
                                  size_t bytes, const void* host, cl_uint n, Events waits,
                                  cl_event* out) {
    return write("clEnqueueWriteBuffer", of_buffer(mem, offset, bytes), {address_of(host), bytes},
                 blocking, out, [&](cl_event* e) {
                   return next.clEnqueueWriteBuffer(q, mem, blocking, offset, bytes, host, n, waits,
                                                    e);
                 });
  };
  table.clEnqueueCopyBuffer = [](Queue q, cl_mem from, cl_mem to, size_t from_offset,
                                 size_t to_offset, size_t bytes, cl_uint n, Events waits,
                                 cl_event* out) {
    return copy("clEnqueueCopyBuffer", of_buffer(from, from_offset, bytes),
                of_buffer(to, to_offset, bytes), out, [&](cl_event* e) {
                  return next.clEnqueueCopyBuffer(q, from, to, from_offset, to_offset, bytes, n,
                                                  waits, e);
                });
  };
  table.clEnqueueFillBuffer = [](Queue q, cl_mem mem, const void* pattern, size_t pattern_bytes,
                                 size_t offset, size_t bytes, cl_uint n, Events waits,
                                 cl_event* out) {
    return copy("clEnqueueFillBuffer", {}, of_buffer(mem, offset, bytes), out, [&](cl_event* e) {
      return next.clEnqueueFillBuffer(q, mem, pattern, pattern_bytes, offset, bytes, n, waits, e);
    });
  };
}

void install_rect_hooks(cl_icd_dispatch& table) {
  table.clEnqueueReadBufferRect = [](Queue q, cl_mem mem, cl_bool blocking, Sizes origin,
                                     Sizes host_origin, Sizes region, size_t row, size_t slice,
                                     size_t host_row, size_t host_slice, void* host, cl_uint n,
                                     Events waits, cl_event* out) {
    const Part part = of_rect(mem, origin, region, row, slice);
    return read("clEnqueueReadBufferRect", part,
                host_rect(part, host, host_origin, region, host_row, host_slice), blocking, out,
                [&](cl_event* e) {
                  return next.clEnqueueReadBufferRect(q, mem, blocking, origin, host_origin, region,
                                                      row, slice, host_row, host_slice, host, n,
                                                      waits, e);
                });
  };
  table.clEnqueueWriteBufferRect = [](Queue q, cl_mem mem, cl_bool blocking, Sizes origin,
                                      Sizes host_origin, Sizes region, size_t row, size_t slice,
                                      size_t host_row, size_t host_slice, const void* host,
                                      cl_uint n, Events waits, cl_event* out) {
    const Part part = of_rect(mem, origin, region, row, slice);
    return write("clEnqueueWriteBufferRect", part,
                 host_rect(part, host, host_origin, region, host_row, host_slice), blocking, out,
                 [&](cl_event* e) {
                   return next.clEnqueueWriteBufferRect(q, mem, blocking, origin, host_origin,
                                                        region, row, slice, host_row, host_slice,
                                                        host, n, waits, e);
                 });
  };
  table.clEnqueueCopyBufferRect = [](Queue q, cl_mem from, cl_mem to, Sizes from_origin,
                                     Sizes to_origin, Sizes region, size_t from_row,
                                     size_t from_slice, size_t to_row, size_t to_slice, cl_uint n,
                                     Events waits, cl_event* out) {
    return copy("clEnqueueCopyBufferRect", of_rect(from, from_origin, region, from_row, from_slice),
                of_rect(to, to_origin, region, to_row, to_slice), out, [&](cl_event* e) {
                  return next.clEnqueueCopyBufferRect(q, from, to, from_origin, to_origin, region,
                                                      from_row, from_slice, to_row, to_slice, n,
                                                      waits, e);
                });
  };
}

void install_image_hooks(cl_icd_dispatch& table) {
  table.clEnqueueReadImage = [](Queue q, cl_mem mem, cl_bool blocking, Sizes origin, Sizes region,
                                size_t row, size_t slice, void* host, cl_uint n, Events waits,
                                cl_event* out) {
    const Part part = of_image(mem, origin, region);
    return read("clEnqueueReadImage", part, host_pixels(part, host, region, row, slice), blocking,
                out, [&](cl_event* e) {
                  return next.clEnqueueReadImage(q, mem, blocking, origin, region, row, slice, host,
                                                 n, waits, e);
                });
  };
  table.clEnqueueWriteImage = [](Queue q, cl_mem mem, cl_bool blocking, Sizes origin, Sizes region,
                                 size_t row, size_t slice, const void* host, cl_uint n,
                                 Events waits, cl_event* out) {
    const Part part = of_image(mem, origin, region);
    return write("clEnqueueWriteImage", part, host_pixels(part, host, region, row, slice), blocking,
                 out, [&](cl_event* e) {
                   return next.clEnqueueWriteImage(q, mem, blocking, origin, region, row, slice,
                                                   host, n, waits, e);
                 });
  };
  table.clEnqueueCopyImage = [](Queue q, cl_mem from, cl_mem to, Sizes from_origin, Sizes to_origin,
                                Sizes region, cl_uint n, Events waits, cl_event* out) {
    return copy("clEnqueueCopyImage", of_image(from, from_origin, region),
                of_image(to, to_origin, region), out, [&](cl_event* e) {
                  return next.clEnqueueCopyImage(q, from, to, from_origin, to_origin, region, n,
                                                 waits, e);
                });
  };
  table.clEnqueueCopyImageToBuffer = [](Queue q, cl_mem from, cl_mem to, Sizes origin, Sizes region,
                                        size_t offset, cl_uint n, Events waits, cl_event* out) {
    const Part pixels = of_image(from, origin, region);
    return copy("clEnqueueCopyImageToBuffer", pixels, of_buffer(to, offset, pixels.spans.bytes()),
                out, [&](cl_event* e) {
                  return next.clEnqueueCopyImageToBuffer(q, from, to, origin, region, offset, n,
                                                         waits, e);
                });
  };
  table.clEnqueueCopyBufferToImage = [](Queue q, cl_mem from, cl_mem to, size_t offset,
                                        Sizes origin, Sizes region, cl_uint n, Events waits,
                                        cl_event* out) {
    const Part pixels = of_image(to, origin, region);
    return copy("clEnqueueCopyBufferToImage", of_buffer(from, offset, pixels.spans.bytes()), pixels,
                out, [&](cl_event* e) {
                  return next.clEnqueueCopyBufferToImage(q, from, to, offset, origin, region, n,
                                                         waits, e);
                });
  };
  table.clEnqueueFillImage = [](Queue q, cl_mem mem, const void* colour, Sizes origin, Sizes region,
                                cl_uint n, Events waits, cl_event* out) {
    return copy("clEnqueueFillImage", {}, of_image(mem, origin, region), out, [&](cl_event* e) {
      return next.clEnqueueFillImage(q, mem, colour, origin, region, n, waits, e);
    });
  };
}

}  // namespace

void install_transfer_hooks(cl_icd_dispatch& table) {
  install_buffer_hooks(table);
  install_rect_hooks(table);
  install_image_hooks(table);
}

}  // namespace zcopy::check
