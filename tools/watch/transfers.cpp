// Makes commands of reads, writes, copies and fills.
#include "watch/tool.hpp"

namespace zcopy::watch {
namespace {

using Sizes = const size_t*;

#define ZCOPY_COPY(name, ...) command_of(#name, Command::Type::kCopy, next.name, __VA_ARGS__)

Side of_buffer(cl_mem mem, size_t offset, size_t bytes) {
  const auto memory = memory_of(mem);
  return {memory, memory ? memory->part(offset, bytes) : Spans()};
}

Side of_image(cl_mem mem, Sizes origin, Sizes region) {
  const auto memory = memory_of(mem);
  return {memory, memory ? memory->pixels(origin, region) : Spans()};
}

Side of_rect(cl_mem mem, Sizes origin, Sizes region, size_t row, size_t slice) {
  const auto memory = memory_of(mem);
  return {memory, memory ? memory->rectangle(origin, region, row, slice) : Spans()};
}

Side of_shared(const void* pointer, size_t bytes) {
  const auto memory = memory_at(pointer);
  if (!memory) return {nullptr, pointer != nullptr ? Spans(address_of(pointer), bytes) : Spans()};
  return {memory, memory->part(address_of(pointer) - address_of(memory->pointer), bytes)};
}

// The host's side of a transfer is not worked out unless the device's is sound.
Side on_host(const Side& device, const void* host, const std::function<Spans()>& layout) {
  if (device.spans.empty() || host == nullptr) return {};
  return {nullptr, layout().shifted(address_of(host))};
}

Side host_bytes(const Side& device, const void* host) {
  return on_host(device, host, [&] { return Spans(0, device.spans.bytes()); });
}

Side host_rect(const Side& device, const void* host, Sizes origin, Sizes region, size_t row,
               size_t slice) {
  return on_host(device, origin != nullptr ? host : nullptr,
                 [&] { return Spans(rect_rows(origin, region, row, slice)); });
}

Side host_pixels(const Side& device, const void* host, Sizes region, size_t row, size_t slice) {
  return on_host(device, host, [&] {
    const ImageLayout& image = *device.memory->image;
    return Spans(pixel_rows(region, image.pixel_bytes, image.rows_are_slices, row, slice));
  });
}

cl_int run_copy(Command command, Side from, Side to, cl_bool blocks = CL_FALSE,
                decltype(Command::read_back) read_back = nullptr) {
  command.from = std::move(from);
  command.to = std::move(to);
  command.blocks = blocks != CL_FALSE;
  command.read_back = std::move(read_back);
  return tool->run(command);
}

void* moved(const void* host, size_t distance) { return pointer_to(address_of(host) + distance); }

void install_buffer_transfers(cl_icd_dispatch& table) {
  table.clEnqueueReadBuffer = [](auto queue, cl_mem mem, cl_bool blocks, size_t offset,
                                 size_t bytes, void* host, auto... events) {
    const Side device = of_buffer(mem, offset, bytes);
    return run_copy(
        ZCOPY_COPY(clEnqueueReadBuffer, queue, mem, blocks, offset, bytes, host, events...), device,
        host_bytes(device, host), blocks);
  };
  table.clEnqueueWriteBuffer = [](auto queue, cl_mem mem, cl_bool blocks, size_t offset,
                                  size_t bytes, const void* host, auto... events) {
    const Side device = of_buffer(mem, offset, bytes);
    return run_copy(
        ZCOPY_COPY(clEnqueueWriteBuffer, queue, mem, blocks, offset, bytes, host, events...),
        host_bytes(device, host), device, blocks, [&](size_t distance, cl_event* event) {
          return next.clEnqueueReadBuffer(queue, mem, CL_FALSE, offset, bytes,
                                          moved(host, distance), 0, nullptr, event);
        });
  };
  table.clEnqueueCopyBuffer = [](auto queue, cl_mem from, cl_mem to, size_t from_offset,
                                 size_t to_offset, size_t bytes, auto... events) {
    return run_copy(
        ZCOPY_COPY(clEnqueueCopyBuffer, queue, from, to, from_offset, to_offset, bytes, events...),
        of_buffer(from, from_offset, bytes), of_buffer(to, to_offset, bytes));
  };
  table.clEnqueueFillBuffer = [](auto queue, cl_mem mem, const void* pattern, size_t pattern_bytes,
                                 size_t offset, size_t bytes, auto... events) {
    return run_copy(ZCOPY_COPY(clEnqueueFillBuffer, queue, mem, pattern, pattern_bytes, offset,
                               bytes, events...),
                    {}, of_buffer(mem, offset, bytes));
  };
}

void install_rect_transfers(cl_icd_dispatch& table) {
  table.clEnqueueReadBufferRect =
      [](auto queue, cl_mem mem, cl_bool blocks, Sizes origin, Sizes host_origin, Sizes region,
         size_t row, size_t slice, size_t host_row, size_t host_slice, void* host, auto... events) {
        const Side device = of_rect(mem, origin, region, row, slice);
        return run_copy(ZCOPY_COPY(clEnqueueReadBufferRect, queue, mem, blocks, origin, host_origin,
                                   region, row, slice, host_row, host_slice, host, events...),
                        device, host_rect(device, host, host_origin, region, host_row, host_slice),
                        blocks);
      };
  table.clEnqueueWriteBufferRect = [](auto queue, cl_mem mem, cl_bool blocks, Sizes origin,
                                      Sizes host_origin, Sizes region, size_t row, size_t slice,
                                      size_t host_row, size_t host_slice, const void* host,
                                      auto... events) {
    const Side device = of_rect(mem, origin, region, row, slice);
    return run_copy(ZCOPY_COPY(clEnqueueWriteBufferRect, queue, mem, blocks, origin, host_origin,
                               region, row, slice, host_row, host_slice, host, events...),
                    host_rect(device, host, host_origin, region, host_row, host_slice), device,
                    blocks, [&](size_t distance, cl_event* event) {
                      return next.clEnqueueReadBufferRect(queue, mem, CL_FALSE, origin, host_origin,
                                                          region, row, slice, host_row, host_slice,
                                                          moved(host, distance), 0, nullptr, event);
                    });
  };
  table.clEnqueueCopyBufferRect =
      [](auto queue, cl_mem from, cl_mem to, Sizes from_origin, Sizes to_origin, Sizes region,
         size_t from_row, size_t from_slice, size_t to_row, size_t to_slice, auto... events) {
        return run_copy(ZCOPY_COPY(clEnqueueCopyBufferRect, queue, from, to, from_origin, to_origin,
                                   region, from_row, from_slice, to_row, to_slice, events...),
                        of_rect(from, from_origin, region, from_row, from_slice),
                        of_rect(to, to_origin, region, to_row, to_slice));
      };
}

void install_image_transfers(cl_icd_dispatch& table) {
  table.clEnqueueReadImage = [](auto queue, cl_mem mem, cl_bool blocks, Sizes origin, Sizes region,
                                size_t row, size_t slice, void* host, auto... events) {
    const Side device = of_image(mem, origin, region);
    return run_copy(ZCOPY_COPY(clEnqueueReadImage, queue, mem, blocks, origin, region, row, slice,
                               host, events...),
                    device, host_pixels(device, host, region, row, slice), blocks);
  };
  table.clEnqueueWriteImage = [](auto queue, cl_mem mem, cl_bool blocks, Sizes origin, Sizes region,
                                 size_t row, size_t slice, const void* host, auto... events) {
    const Side device = of_image(mem, origin, region);
    return run_copy(ZCOPY_COPY(clEnqueueWriteImage, queue, mem, blocks, origin, region, row, slice,
                               host, events...),
                    host_pixels(device, host, region, row, slice), device, blocks,
                    [&](size_t distance, cl_event* event) {
                      return next.clEnqueueReadImage(queue, mem, CL_FALSE, origin, region, row,
                                                     slice, moved(host, distance), 0, nullptr,
                                                     event);
                    });
  };
  table.clEnqueueCopyImage = [](auto queue, cl_mem from, cl_mem to, Sizes from_origin,
                                Sizes to_origin, Sizes region, auto... events) {
    return run_copy(
        ZCOPY_COPY(clEnqueueCopyImage, queue, from, to, from_origin, to_origin, region, events...),
        of_image(from, from_origin, region), of_image(to, to_origin, region));
  };
  table.clEnqueueCopyImageToBuffer = [](auto queue, cl_mem from, cl_mem to, Sizes origin,
                                        Sizes region, size_t offset, auto... events) {
    const Side pixels = of_image(from, origin, region);
    return run_copy(
        ZCOPY_COPY(clEnqueueCopyImageToBuffer, queue, from, to, origin, region, offset, events...),
        pixels, of_buffer(to, offset, pixels.spans.bytes()));
  };
  table.clEnqueueCopyBufferToImage = [](auto queue, cl_mem from, cl_mem to, size_t offset,
                                        Sizes origin, Sizes region, auto... events) {
    const Side pixels = of_image(to, origin, region);
    return run_copy(
        ZCOPY_COPY(clEnqueueCopyBufferToImage, queue, from, to, offset, origin, region, events...),
        of_buffer(from, offset, pixels.spans.bytes()), pixels);
  };
  table.clEnqueueFillImage = [](auto queue, cl_mem mem, const void* colour, Sizes origin,
                                Sizes region, auto... events) {
    return run_copy(ZCOPY_COPY(clEnqueueFillImage, queue, mem, colour, origin, region, events...),
                    {}, of_image(mem, origin, region));
  };
}

// `map` calls the driver, and fills in the mapping.
void* run_map(const char* name, const Enqueue& at, cl_bool blocks, cl_map_flags flags, Side mapped,
              cl_int* out_code, const std::function<void(Mapping&, cl_event*, cl_int*)>& map) {
  Mapping mapping{flags};
  const Submit submit = [&](cl_event* event) {
    cl_int code = CL_SUCCESS;
    map(mapping, event, &code);
    return code;
  };
  const cl_int code = tool->run({.name = name,
                                 .type = Command::Type::kMap,
                                 .at = at,
                                 .submit = submit,
                                 .blocks = blocks != CL_FALSE,
                                 .from = std::move(mapped),
                                 .mapping = &mapping});
  if (out_code != nullptr) *out_code = code;
  return mapping.pointer;
}

cl_int run_unmap(Command command, std::shared_ptr<Memory> memory, void* pointer) {
  Mapping mapping{0, pointer};
  command.from.memory = std::move(memory);
  command.mapping = &mapping;
  return tool->run(command);
}

void install_maps(cl_icd_dispatch& table) {
  table.clEnqueueMapBuffer = [](auto queue, cl_mem mem, cl_bool blocks, auto flags, size_t offset,
                                size_t bytes, auto waits, auto list, auto out_event,
                                cl_int* out_code) {
    return run_map("clEnqueueMapBuffer", {queue, waits, list, out_event}, blocks, flags,
                   of_buffer(mem, offset, bytes), out_code,
                   [&](Mapping& mapping, cl_event* event, cl_int* code) {
                     mapping.pointer = next.clEnqueueMapBuffer(queue, mem, blocks, flags, offset,
                                                               bytes, waits, list, event, code);
                     mapping.addresses = {address_of(mapping.pointer), bytes};
                   });
  };
  table.clEnqueueMapImage = [](auto queue, cl_mem mem, cl_bool blocks, auto flags, Sizes origin,
                               Sizes region, size_t* row, size_t* slice, auto waits, auto list,
                               auto out_event, cl_int* out_code) {
    const Side device = of_image(mem, origin, region);
    return run_map("clEnqueueMapImage", {queue, waits, list, out_event}, blocks, flags, device,
                   out_code, [&](Mapping& mapping, cl_event* event, cl_int* code) {
                     mapping.pointer =
                         next.clEnqueueMapImage(queue, mem, blocks, flags, origin, region, row,
                                                slice, waits, list, event, code);
                     if (mapping.pointer == nullptr) return;
                     mapping.addresses = host_pixels(device, mapping.pointer, region, *row,
                                                     slice != nullptr ? *slice : 0)
                                             .spans;
                   });
  };
  table.clEnqueueSVMMap = [](auto queue, cl_bool blocks, auto flags, void* pointer, size_t bytes,
                             auto waits, auto list, auto out_event) {
    cl_int result = CL_SUCCESS;
    run_map(
        "clEnqueueSVMMap", {queue, waits, list, out_event}, blocks, flags,
        of_shared(pointer, bytes), &result, [&](Mapping& mapping, cl_event* event, cl_int* code) {
          *code = next.clEnqueueSVMMap(queue, blocks, flags, pointer, bytes, waits, list, event);
          mapping = {flags, pointer, {address_of(pointer), bytes}};
        });
    return result;
  };
  table.clEnqueueUnmapMemObject = [](auto queue, cl_mem mem, void* pointer, auto... events) {
    return run_unmap(command_of("clEnqueueUnmapMemObject", Command::Type::kUnmap,
                                next.clEnqueueUnmapMemObject, queue, mem, pointer, events...),
                     memory_of(mem), pointer);
  };
  table.clEnqueueSVMUnmap = [](auto queue, void* pointer, auto... events) {
    return run_unmap(command_of("clEnqueueSVMUnmap", Command::Type::kUnmap, next.clEnqueueSVMUnmap,
                                queue, pointer, events...),
                     memory_at(pointer), pointer);
  };
}

}  // namespace

cl_int copy_shared(const char* name, CopyShared copy, const Enqueue& at, cl_bool blocks, void* to,
                   const void* from, size_t bytes) {
  return run_copy(
      command_of(name, Command::Type::kCopy, copy, at.queue, blocks, to, from, bytes, at.waits,
                 at.wait_list, at.event),
      of_shared(from, bytes), of_shared(to, bytes), blocks, [&](size_t distance, cl_event* event) {
        return copy(at.queue, CL_FALSE, moved(from, distance), to, bytes, 0, nullptr, event);
      });
}

cl_int fill_shared(Command command, const void* to, size_t bytes) {
  return run_copy(std::move(command), {}, of_shared(to, bytes));
}

void install_transfer_hooks(cl_icd_dispatch& table) {
  install_buffer_transfers(table);
  install_rect_transfers(table);
  install_image_transfers(table);
  install_maps(table);
  table.clEnqueueSVMMemcpy = [](auto queue, cl_bool blocks, void* to, const void* from,
                                size_t bytes, auto... events) {
    return copy_shared("clEnqueueSVMMemcpy", next.clEnqueueSVMMemcpy, {queue, events...}, blocks,
                       to, from, bytes);
  };
  table.clEnqueueSVMMemFill = [](auto queue, void* to, const void* pattern, size_t pattern_bytes,
                                 size_t bytes, auto... events) {
    return fill_shared(
        ZCOPY_COPY(clEnqueueSVMMemFill, queue, to, pattern, pattern_bytes, bytes, events...), to,
        bytes);
  };
}

}  // namespace zcopy::watch
