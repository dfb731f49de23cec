// The further cl_mems over a storage's bytes that views give to kernels: sub-buffers and images.
#pragma once

#include "storage/storage.hpp"

namespace zcopy::core {

// Null if there can be none for that range. Each call needs a remove_sub_buffer().
cl_mem add_sub_buffer(Locked& state, Range range);
// `queue` is where kernels may have used it. An empty range does nothing.
void remove_sub_buffer(Locked& state, Range range, const Queue& queue);

struct ImageView {
  Layout layout;  // In the storage.
  Choice choice;
  Mem mem{};
  Range sub_buffer{};  // The one under it, if any.
  // It is a copy on the device, which only a run keeps current. See staged_images.hpp.
  bool is_staged = false;
  std::atomic<unsigned> open_runs{0};  // Counted only if it is staged.
  bool is_released = false;            // Its buffer has gone, and it stays only for those runs.
};

// The storage keeps the image too, so that its release can let that go before the buffer under it.
std::shared_ptr<ImageView> add_image(Locked& state, const Layout& layout, zcopy_access access,
                                     const Queue& queue);
// It may destroy `image`. If a run has the image, call this again when the last one ends.
void remove_image(Locked& state, ImageView& image, const Queue& queue);

}  // namespace zcopy::core
