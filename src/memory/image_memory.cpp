#include "memory/image_memory.hpp"

#include <algorithm>
#include <array>

#include "memory/cl_memory.hpp"

namespace zcopy::core {
namespace {

// In place, the driver's maps are free. Otherwise read and write commands move exactly the pixels.
class ImageMemory final : public ClMemory {
 public:
  ImageMemory(Mem mem, const Request& request, bool in_place)
      : ClMemory(std::move(mem)),
        layout_(*request.image),
        host_(request.host),
        device_writes_(writes(request.device_access)),
        in_place_(in_place) {}

  bool takes_commands() const override { return false; }
  std::byte* host() const override { return host_; }

  Range widen(Range range) const override {
    if (range.empty()) return range;
    const Rows rows = rows_of(range);
    const size_t first = rows.origin[1] * layout_.row_pitch;
    const size_t last_pixel_end =
        first + (rows.region[1] - 1) * layout_.row_pitch + layout_.row_bytes();
    return {first, std::max(last_pixel_end, range.end()) - first};
  }

  void* map(Enqueue to, Range range, zcopy_access host_access) override {
    if (!in_place_) {
      if (device_writes_ && keeps_bytes(host_access)) fetch(to, range);
      return host_ + range.offset;
    }
    const Rows rows = rows_of(range);
    size_t pitch = 0;
    return checked("clEnqueueMapImage", clEnqueueMapImage, to.queue.get(), mem(), CL_FALSE,
                   map_flags(host_access), rows.origin.data(), rows.region.data(), &pitch, nullptr,
                   0, nullptr, to.event());
  }

  void unmap(Enqueue to, void* mapped, Range range, zcopy_access host_access) override {
    if (in_place_) return ClMemory::unmap(to, mapped, range, host_access);
    if (writes(host_access)) publish(to, range);
  }

  bool can_publish() const override { return !in_place_; }

  void publish(Enqueue to, Range range) override {
    const Rows rows = rows_of(range);
    if (!layout_.is_aligned(host_)) return publish_as_bytes(to, rows, host_ + range.offset);
    check(
        clEnqueueWriteImage(to.queue.get(), mem(), CL_FALSE, rows.origin.data(), rows.region.data(),
                            layout_.row_pitch, 0, host_ + range.offset, 0, nullptr, to.event()),
        "clEnqueueWriteImage");
  }

  void fetch(Enqueue to, Range range) override {
    const Rows rows = rows_of(range);
    if (!layout_.is_aligned(host_)) return fetch_as_bytes(to, rows, host_ + range.offset);
    check(
        clEnqueueReadImage(to.queue.get(), mem(), CL_FALSE, rows.origin.data(), rows.region.data(),
                           layout_.row_pitch, 0, host_ + range.offset, 0, nullptr, to.event()),
        "clEnqueueReadImage");
  }

 private:
  struct Rows {
    std::array<size_t, 3> origin;
    std::array<size_t, 3> region;
  };

  Rows rows_of(Range range) const {
    const size_t first = range.offset / layout_.row_pitch;
    const size_t last = (range.end() - 1) / layout_.row_pitch;
    return {{0, first, 0}, {layout_.width, last - first + 1, 1}};
  }

  // Image commands need pointers aligned to a pixel, so other memory passes through a buffer.
  struct Packed {
    Mem mem;
    std::array<size_t, 3> region;
    std::array<size_t, 3> origin{};
  };
  Packed packed(const Queue& queue, const Rows& rows) const {
    return {create_buffer(queue.context(), CL_MEM_READ_WRITE, layout_.row_bytes() * rows.region[1]),
            {layout_.row_bytes(), rows.region[1], 1}};
  }

  void publish_as_bytes(Enqueue to, const Rows& rows, const std::byte* first) {
    const auto [buffer, region, origin] = packed(to.queue, rows);
    check(clEnqueueWriteBufferRect(to.queue.get(), buffer.get(), CL_FALSE, origin.data(),
                                   origin.data(), region.data(), 0, 0, layout_.row_pitch, 0, first,
                                   0, nullptr, nullptr),
          "clEnqueueWriteBufferRect");
    to.queue.barrier();
    check(clEnqueueCopyBufferToImage(to.queue.get(), buffer.get(), mem(), 0, rows.origin.data(),
                                     rows.region.data(), 0, nullptr, to.event()),
          "clEnqueueCopyBufferToImage");
  }

  void fetch_as_bytes(Enqueue to, const Rows& rows, std::byte* first) {
    const auto [buffer, region, origin] = packed(to.queue, rows);
    check(clEnqueueCopyImageToBuffer(to.queue.get(), mem(), buffer.get(), rows.origin.data(),
                                     rows.region.data(), 0, 0, nullptr, nullptr),
          "clEnqueueCopyImageToBuffer");
    to.queue.barrier();
    check(clEnqueueReadBufferRect(to.queue.get(), buffer.get(), CL_FALSE, origin.data(),
                                  origin.data(), region.data(), 0, 0, layout_.row_pitch, 0, first,
                                  0, nullptr, to.event()),
          "clEnqueueReadBufferRect");
  }

  ImageLayout layout_;
  std::byte* host_;
  bool device_writes_;
  bool in_place_;
};

}  // namespace

ImageLayout checked_layout(cl_context context, const Device& device,
                           const zcopy_image_layout& given, zcopy_access device_access) {
  if (info<cl_bool>(clGetDeviceInfo, device.id, CL_DEVICE_IMAGE_SUPPORT) == CL_FALSE) {
    fail(ZCOPY_ERROR_UNSUPPORTED, device.name, " has no images; use a plain buffer");
  }
  if (given.width == 0 || given.height == 0) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "an image cannot be empty; give its width and height");
  }
  const auto widest = info<size_t>(clGetDeviceInfo, device.id, CL_DEVICE_IMAGE2D_MAX_WIDTH);
  const auto tallest = info<size_t>(clGetDeviceInfo, device.id, CL_DEVICE_IMAGE2D_MAX_HEIGHT);
  if (given.width > widest || given.height > tallest ||
      given.row_pitch > device.max_allocation / given.height) {
    fail(ZCOPY_ERROR_TOO_LARGE, "an image of ", given.width, " by ", given.height,
         " with a pitch of ", given.row_pitch, " is past the limit of ", widest, " by ", tallest,
         " or ", device.max_allocation, " bytes; split it");
  }

  // The driver knows best which formats it has, and how large their pixels are.
  ImageLayout layout{given.format, 1, 1, 0, 0};
  try {
    const Mem sample = create_image(context, mem_flags(device_access), layout, nullptr);
    layout.pixel_bytes = info<size_t>(clGetImageInfo, sample.get(), CL_IMAGE_ELEMENT_SIZE);
  } catch (const Error& error) {
    const cl_int code = error.opencl_code();
    if (code != CL_IMAGE_FORMAT_NOT_SUPPORTED && code != CL_INVALID_IMAGE_FORMAT_DESCRIPTOR &&
        code != CL_INVALID_VALUE)
      throw;
    throw Error(ZCOPY_ERROR_UNSUPPORTED,
                concat("the device lacks that image format (", opencl_error_name(code),
                       "); choose one from clGetSupportedImageFormats"),
                code);
  }
  layout.last_row_is_padded = given.last_row_is_padded != 0;
  layout.width = given.width;
  layout.height = given.height;
  layout.row_pitch = given.row_pitch != 0 ? given.row_pitch : layout.row_bytes();
  if (layout.row_pitch < layout.row_bytes()) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "row_pitch is ", layout.row_pitch, " and a row has ",
         layout.row_bytes(), " bytes; give the pitch in bytes");
  }
  return layout;
}

Mem create_image(cl_context context, cl_mem_flags flags, const ImageLayout& layout, void* host) {
  cl_image_desc description{};
  description.image_type = CL_MEM_OBJECT_IMAGE2D;
  description.image_width = layout.width;
  description.image_height = layout.height;
  description.image_row_pitch = host != nullptr ? layout.row_pitch : 0;
  return Mem(
      checked("clCreateImage", clCreateImage, context, flags, &layout.format, &description, host));
}

std::unique_ptr<Memory> make_image_memory(cl_context context, cl_mem_flags flags,
                                          const Request& request, zcopy_placement placement) {
  ImageLayout layout = *request.image;
  void* host = (flags & CL_MEM_USE_HOST_PTR) != 0 ? request.host : nullptr;
  // Creation demands a pitch of whole pixels, so first contents go in without their padding.
  HostBlock packed;
  if ((flags & CL_MEM_COPY_HOST_PTR) != 0) {
    packed = allocate_host_block(layout.row_bytes() * layout.height);
    for (size_t row = 0; row < layout.height; ++row) {
      std::copy_n(request.host + row * layout.row_pitch, layout.row_bytes(),
                  packed.get() + row * layout.row_bytes());
    }
    layout.row_pitch = layout.row_bytes();
    host = packed.get();
  }
  return std::make_unique<ImageMemory>(create_image(context, flags, layout, host), request,
                                       placement == ZCOPY_IN_PLACE);
}

}  // namespace zcopy::core
