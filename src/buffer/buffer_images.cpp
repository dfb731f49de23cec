// Buffers whose cl_mem is an image of another's bytes, or of new memory.
#include "buffer/buffer.hpp"
#include "buffer/requests.hpp"

namespace zcopy::core {

Buffer::Ptr Buffer::view_image(const Ptr& parent, size_t offset, const HostImage& layout,
                               zcopy_access access, bool bottom_up) {
  const Rows rows = layout.rows().at(offset);
  Ptr view = span(parent, rows.span(), rows.has_gaps() ? std::vector{rows} : std::vector<Rows>());
  view->image_ = std::make_shared<Image>(layout, view->offset(), bottom_up);
  Image& image = *view->image_;
  view->storage_->add_image({view->image_, &image.view}, access, parent->size() - offset);
  view->mem_ = image.view.mem.get();
  image.choice = view->storage_->choice();
  if (image.view.is_staged()) {
    image.choice.placement = ZCOPY_STAGED;
    image.choice.reason = concat(image.view.why_staged,
                                 ", so the image is a copy on the device, which only a run has; "
                                 "bind it to a zcopy_io, or let kernels read a plain buffer");
  }
  return view;
}

Buffer::Ptr Buffer::allocate_image(const std::shared_ptr<Workspace>& workspace, HostImage layout,
                                   zcopy_access access, const zcopy_buffer_options& options) {
  const Device& device = workspace->device();
  const size_t shared_pitch = shared_image_pitch(device, layout.pixel_bytes);
  layout.row_pitch =
      round_up(layout.row_pitch,
               shared_pitch > 0 ? shared_pitch
                                : std::max(device.cache_line, std::bit_ceil(layout.pixel_bytes)));
  layout.last_row_is_padded = layout.is_new = true;
  Request request = allocate_request(*workspace, layout.row_pitch * layout.height, access, options);
  if (shared_pitch > 0 && options.route != ZCOPY_ROUTE_STAGED) {
    const Ptr memory = open(workspace, request, {});
    Ptr image;
    ignoring_failure([&] { image = view_image(memory, 0, layout, access); });
    if (image && !image->image_view()->is_staged()) {
      memory->set_release_callback(callback_of(options));
      image->after_release([memory] { memory->release(); });
      return image;
    }
  }
  request.keep = allocate_host_block(request.bytes);
  request.host = static_cast<std::byte*>(request.keep.get());
  request.bytes = layout.bytes();
  request.source = layout;

  return open(workspace, request, options);
}

}  // namespace zcopy::core
