// The back end for 2D images over host memory.
#pragma once

#include <bit>

#include "memory/host_memory.hpp"

namespace zcopy::core {

inline bool is_aligned_to_pixels(const void* host, const Layout& image) {
  return (address_of(host) | image.pitch) % std::bit_ceil(image.pixels->bytes) == 0;
}

std::unique_ptr<Memory> make_image_memory(cl_context context, cl_mem_flags flags,
                                          const Request& request, zcopy_placement placement);

}  // namespace zcopy::core
