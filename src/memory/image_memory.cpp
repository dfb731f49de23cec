#include "memory/image_memory.hpp"

#include <algorithm>
#include <array>

#include "opencl/pins.hpp"
#include "system/system.hpp"

namespace zcopy::core {
namespace {

// In place, the driver's maps are free. Otherwise read and write commands move exactly the pixels.
class ImageMemory final : public Memory {
 public:
  ImageMemory(Mem mem, const Request& request, bool in_place)
      : Memory(std::move(mem),
               {.host = request.host, .takes_commands = false, .copies_on_request = !in_place}),
        image_(*request.image()),
        device_writes_(writes(request.device_access)) {}

  void* map(Enqueue to, Range range, zcopy_access host_access) override {
    if (traits.copies_on_request) {
      if (device_writes_ && keeps_bytes(host_access)) download(to, range);
      return traits.host + range.offset;
    }
    const auto [origin, region] = rows_of(range);
    size_t pitch = 0;
    void* mapped = checked("clEnqueueMapImage", clEnqueueMapImage, to.queue.get(), mem(), CL_FALSE,
                           map_flags(host_access), origin.data(), region.data(), &pitch, nullptr, 0,
                           nullptr, to.event());
    // With another pitch, the rows after the first would be elsewhere.
    return expect_own_pointer(to.queue, mapped,
                              region[1] == 1 || pitch == image_.pitch ? range.offset : range.end());
  }

  void unmap(Enqueue to, void* mapped, Range range, zcopy_access host_access) override {
    if (!traits.copies_on_request) return Memory::unmap(to, mapped, range, host_access);
    if (writes(host_access)) upload(to, range);
  }

  // Image commands need pointers aligned to a pixel, so other memory passes through a buffer. So
  // does memory that another buffer has pinned in part, which NVIDIA refuses as an invalid value.
  void upload(Enqueue to, Range range) override {
    const auto [origin, region] = rows_of(range);
    if (is_aligned_to_pixels(traits.host, image_)) {
      const cl_int code = move_rows(clEnqueueWriteImage, to, range);
      if (code != CL_INVALID_VALUE) return check(code, "clEnqueueWriteImage");
    }
    const Temporary packed(to.queue, image_.row_bytes * region[1]);
    enqueue_copy(to.queue, at(packed), at(range), image_.row_bytes, region[1]);
    to.queue.barrier();
    check(clEnqueueCopyBufferToImage(to.queue.get(), packed.get(), mem(), 0, origin.data(),
                                     region.data(), 0, nullptr, to.event()),
          "clEnqueueCopyBufferToImage");
  }

  void download(Enqueue to, Range range) override {
    const auto [origin, region] = rows_of(range);
    if (is_aligned_to_pixels(traits.host, image_)) {
      const cl_int code = move_rows(clEnqueueReadImage, to, range);
      if (code != CL_INVALID_VALUE) return check(code, "clEnqueueReadImage");
    }
    const Temporary packed(to.queue, image_.row_bytes * region[1]);
    check(clEnqueueCopyImageToBuffer(to.queue.get(), mem(), packed.get(), origin.data(),
                                     region.data(), 0, 0, nullptr, nullptr),
          "clEnqueueCopyImageToBuffer");
    to.queue.barrier();
    enqueue_copy(to.queue, at(range), at(packed), image_.row_bytes, region[1], to.event());
  }

 private:
  using Triple = std::array<size_t, 3>;

  // The origin and the region of the rows that the range touches.
  std::pair<Triple, Triple> rows_of(Range range) const {
    const Layout rows = image_.rows_touching(range);
    return {{0, rows.offset / rows.pitch, 0}, {rows.width(), rows.rows, 1}};
  }

  // `command` reads or writes the image.
  template <class Command>
  cl_int move_rows(Command command, Enqueue to, Range range) const {
    const Range span = image_.rows_touching(range).span();
    const std::pair<Triple, Triple> rows = rows_of(range);
    std::byte* first = traits.host + range.offset;
    const auto enqueue = [&](cl_event* event) {
      return command(to.queue.get(), mem(), CL_FALSE, rows.first.data(), rows.second.data(),
                     image_.pitch, 0, first, 0, nullptr, event);
    };
    return enqueue_on_host_rows(to.queue, {address_of(first), span.bytes}, to.event(), enqueue);
  }

  Place at(const Temporary& packed) const { return {packed.get(), 0, nullptr, image_.row_bytes}; }
  Place at(Range range) const { return {nullptr, 0, traits.host + range.offset, image_.pitch}; }

  Layout image_;
  bool device_writes_;
};

}  // namespace

std::unique_ptr<Memory> make_image_memory(cl_context context, cl_mem_flags flags,
                                          const Request& request, zcopy_placement placement) {
  Layout layout = *request.image();
  void* host = (flags & CL_MEM_USE_HOST_PTR) != 0 ? request.host : nullptr;
  // Creation demands a pitch of whole pixels, so first contents go in without their padding.
  HostBlock packed;
  if ((flags & CL_MEM_COPY_HOST_PTR) != 0) {
    packed = allocate_host_block(layout.bytes());
    for (size_t row = 0; row < layout.rows; ++row) {
      std::copy_n(request.host + layout.row(row).offset, layout.row_bytes,
                  packed.get() + row * layout.row_bytes);
    }
    layout.pitch = layout.row_bytes;
    host = packed.get();
  }
  Mem image = create_image(context, flags, layout.pixels->format(), layout.width(), layout.rows,
                           layout.pitch, host);
  return std::make_unique<ImageMemory>(std::move(image), request, placement == ZCOPY_IN_PLACE);
}

}  // namespace zcopy::core
