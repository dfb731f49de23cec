// Making buffers of some of another buffer's bytes. Ranges and layouts are in the parent.
#pragma once

#include "buffer/buffer.hpp"

namespace zcopy::core {

// It has a sub-buffer if the driver allows one there.
Buffer::Ptr make_view(const Buffer::Ptr& parent, Range range);

// The first bytes, with the parent's own cl_mem. No other view may be used beside it, since OpenCL
// forbids using a buffer and its sub-buffer at once.
Buffer::Ptr make_prefix(const Buffer::Ptr& parent, size_t bytes);

// The same up to the end of what a name uses, for as long as its run lasts.
Buffer::Ptr make_run_buffer(const Buffer::Ptr& parent, const Layout& used,
                            std::shared_ptr<Queue> run_queue);

// From the first of the rows to the last, with the parent's own cl_mem.
Buffer::Ptr make_crop(const Buffer::Ptr& parent, const Layouts& layouts);

Buffer::Ptr make_image_view(const Buffer::Ptr& parent, const Layout& layout, zcopy_access access);
// The View under one. Whoever gets it must remove its image from the storage, or close that.
View image_of(const Buffer& parent, Layout layout, zcopy_access access);

}  // namespace zcopy::core
