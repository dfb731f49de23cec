// An image of some of a buffer's bytes. Where the driver cannot share them, the image is a copy.
// Each layout here has pixels, and its offset is in the buffer.
#pragma once

#include "base/layout.hpp"
#include "driver/device.hpp"
#include "opencl/queue.hpp"

namespace zcopy::core {

// What a row pitch must be a multiple of for an image to share a buffer, or zero if none can.
size_t shared_image_pitch(const Device& device, size_t pixel_bytes);

// Empty if the image can share the bytes. `host` is the address of the buffer's first byte, or
// null.
std::string why_image_cannot_share(const Device& device, const Layout& layout,
                                   const std::byte* host);

// `buffer` starts at the image's first row.
Mem create_sharing_image(cl_context context, cl_mem_flags flags, const Layout& layout,
                         cl_mem buffer);

// These come after the queue's earlier commands, and before its later ones.
void copy_into_image(const Queue& queue, cl_mem image, cl_mem buffer, const Layout& layout);
void copy_out_of_image(const Queue& queue, cl_mem image, cl_mem buffer, const Layout& layout);

}  // namespace zcopy::core
