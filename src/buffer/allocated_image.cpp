#include "buffer/allocated_image.hpp"

#include <bit>

#include "buffer/open.hpp"
#include "buffer/requests.hpp"
#include "buffer/views.hpp"
#include "memory/image_of_buffer.hpp"

namespace zcopy::core {
namespace {

// An image over a new buffer can have any route. Null if the driver will not make one.
Buffer::Ptr image_over_new_buffer(const std::shared_ptr<Workspace>& workspace, const Layout& layout,
                                  const Request& request) {
  Buffer::Ptr buffer = open_buffer(workspace, request);
  logging_failure("making an image of a new buffer",
                  [&] { buffer->set_view(image_of(*buffer, layout, request.device_access)); });
  const bool shares = buffer->image() != nullptr && buffer->staged_image() == nullptr;
  return shares ? buffer : nullptr;
}

}  // namespace

Buffer::Ptr allocate_image(const std::shared_ptr<Workspace>& workspace, Layout layout,
                           zcopy_access access, const Policy& policy, bool fixed_address) {
  const Device& device = workspace->device();
  const size_t shared_pitch = shared_image_pitch(device, layout.pixels->bytes);
  const size_t usual_pitch = std::max(device.cache_line, std::bit_ceil(layout.pixels->bytes));
  layout.pitch = round_up(layout.pitch, shared_pitch > 0 ? shared_pitch : usual_pitch);
  layout.pixels->last_row_is_padded = true;
  device.check_size(layout.padded_span().bytes);
  const Request memory{.source = NewMemory(),
                       .bytes = layout.padded_span().bytes,
                       .device_access = access,
                       .policy = policy};

  if (shared_pitch > 0 && policy.route != ZCOPY_ROUTE_STAGED && !fixed_address) {
    if (Buffer::Ptr image = image_over_new_buffer(workspace, layout, memory)) return image;
  }
  return open_buffer(workspace, as_image(in_own_block(*workspace, memory), layout));
}

}  // namespace zcopy::core
