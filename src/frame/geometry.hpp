// Where a frame's planes are, worked out from its layout and checked.
#pragma once

#include <zcopy/frame.h>

#include <vector>

#include "base/layout.hpp"

namespace zcopy::core {

struct PlaneGeometry {
  // The plane that names its memory. Offsets count from that memory's first byte, and for a
  // pointer from address zero.
  size_t source;
  Layout whole;
  Layout crop;
  cl_image_format format;  // Zero if it has none.
  size_t element_bytes;
};

const char* name_of_pixels(zcopy_pixel_format format);

std::vector<PlaneGeometry> geometry_of(const zcopy_frame_layout& layout);

}  // namespace zcopy::core
