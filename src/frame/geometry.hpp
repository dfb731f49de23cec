// Where a frame's planes are, worked out from its layout and checked.
#pragma once

#include <zcopy/frame.h>

#include <vector>

#include "base/layout.hpp"
#include "frame/pixel_formats.hpp"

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

std::vector<PlaneGeometry> geometry_of(const zcopy_frame_layout& layout);

}  // namespace zcopy::core
