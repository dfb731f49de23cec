#include "buffer/views.hpp"

#include "buffer/refusals.hpp"

namespace zcopy::core {
namespace {

View part_of(const Buffer& parent, Range range) {
  return {parent.view().storage, parent.view().root, parent.in_storage(range), parent.view().mem};
}

void require_viewable(const Buffer& parent) {
  require_lasting(parent);
  if (parent.image() != nullptr)
    fail(ZCOPY_ERROR_UNSUPPORTED, "an image has no views; wrap each region as an image of its own");
}

}  // namespace

Buffer::Ptr make_view(const Buffer::Ptr& parent, Range range) {
  require_viewable(*parent);
  auto buffer = std::make_shared<Buffer>(parent);
  View view = part_of(*parent, range);
  if (range.bytes < parent->size()) {
    Locked state = parent->storage().lock();
    view.mem = add_sub_buffer(state, view.range);
    view.sub_buffer = view.range;
  }
  buffer->set_view(std::move(view));
  return buffer;
}

Buffer::Ptr make_prefix(const Buffer::Ptr& parent, size_t bytes) {
  auto buffer = std::make_shared<Buffer>(parent);
  View view = part_of(*parent, {0, bytes});
  if (bytes == 0) view.mem = nullptr;
  buffer->set_view(std::move(view));
  return buffer;
}

Buffer::Ptr make_run_buffer(const Buffer::Ptr& parent, const Layout& used,
                            std::shared_ptr<Queue> run_queue) {
  auto buffer = std::make_shared<Buffer>(parent, std::move(run_queue));
  View view = part_of(*parent, {0, used.span().end()});
  view.layouts = used.has_gaps() ? Layouts{used} : parent->view().layouts;
  view.image = parent->view().image;
  buffer->set_view(std::move(view));
  return buffer;
}

Buffer::Ptr make_crop(const Buffer::Ptr& parent, const Layouts& layouts) {
  require_viewable(*parent);
  Range span;
  for (const Layout& layout : layouts) span = span.hull(layout.span());
  View view = part_of(*parent, span);
  for (const Layout& layout : layouts)
    view.layouts.push_back(layout.at(layout.offset - span.offset));
  auto buffer = std::make_shared<Buffer>(parent);
  buffer->set_view(std::move(view));
  return buffer;
}

View image_of(const Buffer& parent, Layout layout, zcopy_access access) {
  require_viewable(parent);
  View view = part_of(parent, layout.span());
  layout.pixels->last_row_is_padded = layout.padded_span().bytes <= parent.size() - layout.offset;
  view.layouts = {layout.at(0)};
  Locked state = parent.storage().lock();
  view.image = add_image(state, layout.at(view.range.offset), access, *view.root->queue);
  view.mem = view.image->mem.get();
  return view;
}

Buffer::Ptr make_image_view(const Buffer::Ptr& parent, const Layout& layout, zcopy_access access) {
  auto buffer = std::make_shared<Buffer>(parent);
  buffer->set_view(parent->workspace().spare_memory().freeing_if_needed(
      [&] { return image_of(*parent, layout, access); }));
  return buffer;
}

}  // namespace zcopy::core
