#include "memory/image_formats.hpp"

#include <algorithm>
#include <array>
#include <tuple>

namespace zcopy::core {
namespace {

struct FormatPart {
  cl_uint value;
  const char* name;
  size_t size;  // An order's channels, or the bytes of one channel. Zero for a packed type.
};

// clang-format off
#define ZCOPY_PART(value, size) FormatPart{value, #value, size}
constexpr std::array kFormatParts{
    ZCOPY_PART(CL_R, 1), ZCOPY_PART(CL_RG, 2), ZCOPY_PART(CL_RGBA, 4), ZCOPY_PART(CL_BGRA, 4),
    ZCOPY_PART(CL_A, 1), ZCOPY_PART(CL_RA, 2), ZCOPY_PART(CL_RGB, 3), ZCOPY_PART(CL_ARGB, 4),
    ZCOPY_PART(CL_ABGR, 4), ZCOPY_PART(CL_INTENSITY, 1), ZCOPY_PART(CL_LUMINANCE, 1),
    ZCOPY_PART(CL_Rx, 1), ZCOPY_PART(CL_RGx, 2), ZCOPY_PART(CL_RGBx, 3), ZCOPY_PART(CL_DEPTH, 1),
    ZCOPY_PART(CL_sRGB, 3), ZCOPY_PART(CL_sRGBx, 3), ZCOPY_PART(CL_sRGBA, 4),
    ZCOPY_PART(CL_sBGRA, 4),
    ZCOPY_PART(CL_UNORM_INT8, 1), ZCOPY_PART(CL_UNSIGNED_INT8, 1), ZCOPY_PART(CL_SNORM_INT8, 1),
    ZCOPY_PART(CL_SIGNED_INT8, 1), ZCOPY_PART(CL_UNORM_INT16, 2), ZCOPY_PART(CL_UNSIGNED_INT16, 2),
    ZCOPY_PART(CL_SNORM_INT16, 2), ZCOPY_PART(CL_SIGNED_INT16, 2), ZCOPY_PART(CL_HALF_FLOAT, 2),
    ZCOPY_PART(CL_FLOAT, 4), ZCOPY_PART(CL_UNSIGNED_INT32, 4), ZCOPY_PART(CL_SIGNED_INT32, 4),
    ZCOPY_PART(CL_UNORM_SHORT_565, 0), ZCOPY_PART(CL_UNORM_SHORT_555, 0),
    ZCOPY_PART(CL_UNORM_INT_101010, 0)};
#undef ZCOPY_PART
// clang-format on

auto find_part(cl_uint value) { return std::ranges::find(kFormatParts, value, &FormatPart::value); }

size_t size_of_part(cl_uint value) {
  return find_part(value) != kFormatParts.end() ? find_part(value)->size : 0;
}

std::string name_of_format(const cl_image_format& format) {
  const auto name = [](cl_uint value) {
    return find_part(value) != kFormatParts.end() ? find_part(value)->name : concat(value);
  };
  return concat(name(format.image_channel_order), " with ", name(format.image_channel_data_type));
}

// The nearest keeps the type, and can show the same bytes in a row of another width.
auto format_distance(const cl_image_format& wanted, const cl_image_format& other) {
  const size_t channels = size_of_part(wanted.image_channel_order);
  const size_t others = size_of_part(other.image_channel_order);
  return std::tuple(
      other.image_channel_data_type != wanted.image_channel_data_type,
      size_of_part(other.image_channel_data_type) != size_of_part(wanted.image_channel_data_type),
      others != channels, others == 0 || channels % others != 0,
      find_part(other.image_channel_order), find_part(other.image_channel_data_type));
}

size_t pixel_bytes_of(cl_context context, const cl_image_format& format, cl_mem_flags flags) {
  const auto list = [&](cl_uint room, cl_image_format* formats) {
    cl_uint count = 0;
    check(clGetSupportedImageFormats(context, flags, CL_MEM_OBJECT_IMAGE2D, room, formats, &count),
          "clGetSupportedImageFormats");
    return count;
  };
  std::vector<cl_image_format> formats(list(0, nullptr));
  if (formats.empty())
    fail(ZCOPY_ERROR_UNSUPPORTED, "the device has no images; use a plain buffer");
  list(static_cast<cl_uint>(formats.size()), formats.data());
  if (std::ranges::none_of(formats, [&](const cl_image_format& other) {
        return other.image_channel_order == format.image_channel_order &&
               other.image_channel_data_type == format.image_channel_data_type;
      })) {
    const auto nearest = std::ranges::min_element(
        formats, {}, [&](const cl_image_format& other) { return format_distance(format, other); });
    throw Error(ZCOPY_ERROR_UNSUPPORTED,
                concat("the device lacks the image format ", name_of_format(format),
                       "; use a plain buffer, or the nearest that it has, which is ",
                       name_of_format(*nearest)),
                CL_IMAGE_FORMAT_NOT_SUPPORTED);
  }
  size_t bytes =
      size_of_part(format.image_channel_order) * size_of_part(format.image_channel_data_type);
  // The driver knows the size of a packed or a vendor's format.
  if (bytes == 0 || bytes % 3 == 0) {
    const Mem sample = create_image(context, flags, format, 1, 1);
    bytes = info<size_t>(clGetImageInfo, sample.get(), CL_IMAGE_ELEMENT_SIZE);
  }
  if (bytes == 0) fail_promise("an image's pixels have no size");
  return bytes;
}

}  // namespace

Layout checked_image(cl_context context, const Device& device, const zcopy_image_layout& given,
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

  const size_t pixel_bytes = pixel_bytes_of(context, given.format, mem_flags(device_access));
  const size_t row_bytes = given.width * pixel_bytes;
  const size_t pitch = given.row_pitch != 0 ? given.row_pitch : row_bytes;
  if (pitch < row_bytes) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "row_pitch is ", pitch, " and a row has ", row_bytes,
         " bytes; give the pitch in bytes");
  }
  return {.row_bytes = row_bytes,
          .rows = given.height,
          .pitch = pitch,
          .pixels = Pixels{given.format.image_channel_order, given.format.image_channel_data_type,
                           pixel_bytes, given.last_row_is_padded != 0}};
}

}  // namespace zcopy::core
