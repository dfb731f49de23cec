#include "memory/image_of_buffer.hpp"

#include <array>

#include "opencl/memory.hpp"

namespace zcopy::core {
namespace {

// Image commands take rows with no padding, from the top down, at an offset of whole pixels.
bool suits_image_commands(const Layout& layout) {
  constexpr size_t kWidestPixel = 16;
  return !layout.has_gaps() && !layout.bottom_up && layout.offset % kWidestPixel == 0;
}

// Calls `copy(in_buffer, in_packed, rows)` until all rows have been paired with those of a buffer
// that does suit them.
template <class CopyRows>
void pair_rows(const Layout& layout, cl_mem buffer, cl_mem packed, CopyRows copy) {
  const Place in_buffer{buffer, layout.offset, nullptr, layout.pitch};
  const Place in_packed{packed, 0, nullptr, layout.row_bytes};
  if (!layout.bottom_up) return copy(in_buffer, in_packed, layout.rows);
  for (size_t row = 0; row < layout.rows; ++row)
    copy(in_buffer.row(layout.rows - 1 - row), in_packed.row(row), 1);
}

constexpr std::array<size_t, 3> kImageOrigin{};
std::array<size_t, 3> region_of(const Layout& layout) { return {layout.width(), layout.rows, 1}; }

}  // namespace

size_t shared_image_pitch(const Device& device, size_t pixel_bytes) {
  cl_uint pixels = 0;
  // OpenCL 2 has the feature without the extension's name. A device that refuses the query lacks
  // it.
  if (device.has_extension("cl_khr_image2d_from_buffer") ||
      info_text(clGetDeviceInfo, device.id, CL_DEVICE_VERSION).starts_with("OpenCL 2."))
    clGetDeviceInfo(device.id, CL_DEVICE_IMAGE_PITCH_ALIGNMENT, sizeof pixels, &pixels, nullptr);
  return pixels * pixel_bytes;
}

std::string why_image_cannot_share(const Device& device, const Layout& layout,
                                   const std::byte* host) {
  const size_t pitch = shared_image_pitch(device, layout.pixels->bytes);
  if (pitch == 0) return "the device lacks cl_khr_image2d_from_buffer";
  if (layout.offset > 0 && device.has(Quirk::kImagesIgnoreOffsets))
    return "this driver has the quirk images-ignore-offsets";
  if (layout.bottom_up) return "the rows run bottom-up, and an image's run top-down";
  if (layout.pitch % pitch != 0)
    return concat("the pitch of ", layout.pitch, " bytes is not a multiple of ", pitch);
  if (!layout.pixels->last_row_is_padded) return "the last row lacks its padding";
  const size_t start = layout.pixels->bytes * info<cl_uint>(clGetDeviceInfo, device.id,
                                                            CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT);
  if (start > 0 && (address_of(host) + layout.offset) % start != 0)
    return concat("the first row is not aligned to ", start, " bytes");
  return "";
}

Mem create_sharing_image(cl_context context, cl_mem_flags flags, const Layout& layout,
                         cl_mem buffer) {
  cl_image_desc description{};
  description.image_type = CL_MEM_OBJECT_IMAGE2D;
  description.image_width = layout.width();
  description.image_height = layout.rows;
  description.image_row_pitch = layout.pitch;
  description.buffer = buffer;
  const cl_image_format format = layout.pixels->format();
  return Mem(
      checked("clCreateImage", clCreateImage, context, flags, &format, &description, nullptr));
}

void copy_into_image(const Queue& queue, cl_mem image, cl_mem buffer, const Layout& layout) {
  const auto fill_from = [&](cl_mem source, size_t offset) {
    queue.barrier();
    check(clEnqueueCopyBufferToImage(queue.get(), source, image, offset, kImageOrigin.data(),
                                     region_of(layout).data(), 0, nullptr, nullptr),
          "a copy between a buffer and an image");
    queue.barrier();
  };
  if (suits_image_commands(layout)) return fill_from(buffer, layout.offset);
  const Temporary packed(queue, layout.bytes());
  queue.barrier();
  pair_rows(layout, buffer, packed.get(), [&](const Place& from, const Place& to, size_t rows) {
    enqueue_copy(queue, to, from, layout.row_bytes, rows);
  });
  fill_from(packed.get(), 0);
}

void copy_out_of_image(const Queue& queue, cl_mem image, cl_mem buffer, const Layout& layout) {
  const auto empty_into = [&](cl_mem target, size_t offset) {
    queue.barrier();
    check(clEnqueueCopyImageToBuffer(queue.get(), image, target, kImageOrigin.data(),
                                     region_of(layout).data(), offset, 0, nullptr, nullptr),
          "a copy between a buffer and an image");
    queue.barrier();
  };
  if (suits_image_commands(layout)) return empty_into(buffer, layout.offset);
  const Temporary packed(queue, layout.bytes());
  empty_into(packed.get(), 0);
  pair_rows(layout, buffer, packed.get(), [&](const Place& to, const Place& from, size_t rows) {
    enqueue_copy(queue, to, from, layout.row_bytes, rows);
  });
  queue.barrier();
}

}  // namespace zcopy::core
