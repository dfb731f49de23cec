#include "memory/image_view.hpp"

#include <array>

#include "opencl/memory.hpp"

namespace zcopy::core {
namespace {

// Image commands take rows with no padding, from the top down.
void repack(const Queue& queue, const ImageView& image, cl_mem buffer, cl_mem packed, bool packs) {
  const Rows rows = image.rows();
  const size_t step = image.bottom_up ? 1 : rows.count;
  for (size_t row = 0; row < rows.count; row += step) {
    const size_t theirs = image.bottom_up ? rows.count - 1 - row : row;
    const Place outer{buffer, rows.row(theirs).offset, nullptr, rows.pitch};
    const Place inner{packed, row * rows.bytes, nullptr, rows.bytes};
    enqueue_copy(queue, packs ? inner : outer, packs ? outer : inner, rows.bytes, step);
  }
}

void copy_image(const Queue& queue, const ImageView& image, cl_mem buffer, size_t offset,
                bool fills) {
  const std::array<size_t, 3> origin{};
  const std::array<size_t, 3> region{image.layout.width, image.layout.height, 1};
  queue.barrier();
  check(fills ? clEnqueueCopyBufferToImage(queue.get(), buffer, image.mem.get(), offset,
                                           origin.data(), region.data(), 0, nullptr, nullptr)
              : clEnqueueCopyImageToBuffer(queue.get(), image.mem.get(), buffer, origin.data(),
                                           region.data(), offset, 0, nullptr, nullptr),
        "a copy between a buffer and an image");
  queue.barrier();
}

bool is_packed(const ImageView& image) {
  return !image.rows().has_gaps() && !image.bottom_up && image.offset % 16 == 0;
}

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

std::string ImageView::obstacle(const Device& device, size_t room, const std::byte* host) const {
  const size_t pitch = shared_image_pitch(device, layout.pixel_bytes);
  if (pitch == 0) return "the device lacks cl_khr_image2d_from_buffer";
  if (offset > 0 && device.has(Quirk::kImagesIgnoreOffsets))
    return "this driver has the quirk images-ignore-offsets";
  if (bottom_up) return "the rows run bottom-up, and an image's run top-down";
  if (layout.row_pitch % pitch != 0)
    return concat("the pitch of ", layout.row_pitch, " bytes is not a multiple of ", pitch);
  if (layout.row_pitch * layout.height > room) return "the last row lacks its padding";
  const size_t start = layout.pixel_bytes * info<cl_uint>(clGetDeviceInfo, device.id,
                                                          CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT);
  if (start > 0 && (address_of(host) + offset) % start != 0)
    return concat("the first row is not aligned to ", start, " bytes");
  return "";
}

void ImageView::share(cl_context context, cl_mem_flags flags, cl_mem buffer) {
  cl_image_desc description{};
  description.image_type = CL_MEM_OBJECT_IMAGE2D;
  description.image_width = layout.width;
  description.image_height = layout.height;
  description.image_row_pitch = layout.row_pitch;
  description.buffer = buffer;
  mem = Mem(checked("clCreateImage", clCreateImage, context, flags, &layout.format, &description,
                    nullptr));
}

void ImageView::copy_from(const Queue& queue, cl_mem buffer) const {
  if (is_packed(*this)) return copy_image(queue, *this, buffer, offset, true);
  const Temporary packed(queue, layout.row_bytes() * layout.height);
  queue.barrier();
  repack(queue, *this, buffer, packed.get(), true);
  copy_image(queue, *this, packed.get(), 0, true);
}

void ImageView::copy_to(const Queue& queue, cl_mem buffer) const {
  if (is_packed(*this)) return copy_image(queue, *this, buffer, offset, false);
  const Temporary packed(queue, layout.row_bytes() * layout.height);
  copy_image(queue, *this, packed.get(), 0, false);
  repack(queue, *this, buffer, packed.get(), false);
  queue.barrier();
}

}  // namespace zcopy::core
