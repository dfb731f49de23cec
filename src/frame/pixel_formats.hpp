// The planes of each pixel format.
#pragma once

#include <zcopy/frame.h>

#include <array>

namespace zcopy::core {

// One element of a plane serves `across` by `down` pixels.
struct PlaneKind {
  size_t element_bytes = 0;  // Zero if the format has no such plane.
  size_t across = 1;
  size_t down = 1;
  cl_image_format format{};  // Zero if OpenCL has no image for it.
};

struct PixelKind {
  const char* name;
  std::array<PlaneKind, ZCOPY_MOST_PLANES> planes;
};

// Null if there is no such format.
const PixelKind* find_pixel_kind(zcopy_pixel_format format);
const char* name_of_pixels(zcopy_pixel_format format);

}  // namespace zcopy::core
