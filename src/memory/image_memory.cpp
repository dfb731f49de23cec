#include "memory/image_memory.hpp"

#include <algorithm>
#include <array>

#include "memory/image_formats.hpp"
#include "system/system.hpp"

namespace zcopy::core {
namespace {

// In place, the driver's maps are free. Otherwise read and write commands move exactly the pixels.
class ImageMemory final : public Memory {
 public:
  ImageMemory(Mem mem, const Request& request, bool in_place)
      : Memory(std::move(mem),
               {.host = request.host, .takes_commands = false, .copies_on_request = !in_place}),
        image_(*request.as<HostImage>()),
        device_writes_(writes(request.device_access)) {}

  Range widen(Range range) const override {
    if (range.empty()) return range;
    const auto [origin, region] = rows_of(range);
    const size_t first = origin[1] * image_.row_pitch;
    const size_t last_pixel_end = first + (region[1] - 1) * image_.row_pitch + image_.row_bytes();
    return {first, std::max(last_pixel_end, range.end()) - first};
  }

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
    return expect_own_pointer(
        to.queue, mapped, region[1] == 1 || pitch == image_.row_pitch ? range.offset : range.end());
  }

  void unmap(Enqueue to, void* mapped, Range range, zcopy_access host_access) override {
    if (!traits.copies_on_request) return Memory::unmap(to, mapped, range, host_access);
    if (writes(host_access)) upload(to, range);
  }

  // Image commands need pointers aligned to a pixel, so other memory passes through a buffer.
  void upload(Enqueue to, Range range) override {
    const auto [origin, region] = rows_of(range);
    if (image_.is_aligned(traits.host)) {
      return check(clEnqueueWriteImage(to.queue.get(), mem(), CL_FALSE, origin.data(),
                                       region.data(), image_.row_pitch, 0,
                                       traits.host + range.offset, 0, nullptr, to.event()),
                   "clEnqueueWriteImage");
    }
    const Temporary packed(to.queue, image_.row_bytes() * region[1]);
    enqueue_copy(to.queue, at(packed), at(range), image_.row_bytes(), region[1]);
    to.queue.barrier();
    check(clEnqueueCopyBufferToImage(to.queue.get(), packed.get(), mem(), 0, origin.data(),
                                     region.data(), 0, nullptr, to.event()),
          "clEnqueueCopyBufferToImage");
  }

  void download(Enqueue to, Range range) override {
    const auto [origin, region] = rows_of(range);
    if (image_.is_aligned(traits.host)) {
      return check(clEnqueueReadImage(to.queue.get(), mem(), CL_FALSE, origin.data(), region.data(),
                                      image_.row_pitch, 0, traits.host + range.offset, 0, nullptr,
                                      to.event()),
                   "clEnqueueReadImage");
    }
    const Temporary packed(to.queue, image_.row_bytes() * region[1]);
    check(clEnqueueCopyImageToBuffer(to.queue.get(), mem(), packed.get(), origin.data(),
                                     region.data(), 0, 0, nullptr, nullptr),
          "clEnqueueCopyImageToBuffer");
    to.queue.barrier();
    enqueue_copy(to.queue, at(range), at(packed), image_.row_bytes(), region[1], to.event());
  }

 private:
  using Triple = std::array<size_t, 3>;

  // The origin and the region of the rows that the range touches.
  std::pair<Triple, Triple> rows_of(Range range) const {
    const size_t first = range.offset / image_.row_pitch;
    const size_t last = (range.end() - 1) / image_.row_pitch;
    return {{0, first, 0}, {image_.width, last - first + 1, 1}};
  }
  Place at(const Temporary& packed) const { return {packed.get(), 0, nullptr, image_.row_bytes()}; }
  Place at(Range range) const { return {nullptr, 0, traits.host + range.offset, image_.row_pitch}; }

  HostImage image_;
  bool device_writes_;
};

}  // namespace

HostImage checked_layout(cl_context context, const Device& device, const zcopy_image_layout& given,
                         zcopy_access device_access) {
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

  HostImage layout{given.format,
                   given.width,
                   given.height,
                   pixel_bytes_of(context, given.format, mem_flags(device_access)),
                   0,
                   given.last_row_is_padded != 0};
  layout.row_pitch = given.row_pitch != 0 ? given.row_pitch : layout.row_bytes();
  if (layout.row_pitch < layout.row_bytes()) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "row_pitch is ", layout.row_pitch, " and a row has ",
         layout.row_bytes(), " bytes; give the pitch in bytes");
  }
  return layout;
}

std::unique_ptr<Memory> make_image_memory(cl_context context, cl_mem_flags flags,
                                          const Request& request, zcopy_placement placement) {
  HostImage layout = *request.as<HostImage>();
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
  return std::make_unique<ImageMemory>(create_image(context, flags, layout.format, layout.width,
                                                    layout.height, layout.row_pitch, host),
                                       request, placement == ZCOPY_IN_PLACE);
}

}  // namespace zcopy::core
