// Which bytes of which storage a buffer stands for, and the handle that kernels get for them.
#pragma once

#include "storage/kernel_handles.hpp"

namespace zcopy::core {

struct View {
  // All of the storage's bytes.
  static View whole(std::shared_ptr<Storage> storage, std::shared_ptr<Root> root) {
    const Allocation& allocation = storage->allocation();
    View view{std::move(storage), std::move(root), {0, allocation.size()}, allocation.mem};
    if (const Layout* image = allocation.request.image()) view.layouts = {*image};
    return view;
  }

  std::shared_ptr<Storage> storage;
  std::shared_ptr<Root> root;
  Range range;  // In the storage.
  // The storage's cl_mem, a sub-buffer or an image. Null if kernels need an offset or a pointer.
  cl_mem mem = nullptr;
  // For an image or a crop: the bytes of the range that are its own, counted from the range's
  // first.
  Layouts layouts{};
  Range sub_buffer{};                  // Empty unless it has asked the storage for one.
  std::shared_ptr<ImageView> image{};  // Set if `mem` is an image of a storage's buffer.
};

}  // namespace zcopy::core
