// What a zcopy_buffer is: a View, and what must happen when the user releases it. open.hpp and
// views.hpp make buffers.
#pragma once

#include <zcopy/ownership.h>

#include "buffer/view.hpp"
#include "storage/release.hpp"

namespace zcopy::core {

// Throws unless the range lies within `size` bytes.
Range checked_range(size_t offset, size_t bytes, size_t size);

class Buffer {
 public:
  using Ptr = std::shared_ptr<Buffer>;

  enum class Kind {
    kRoot,  // Its release drops its root.
    kView,  // It lasts until its parent is released.
    // For a bound pointer that leads into the user's buffers. It lasts as long as one of those.
    kPointer,
  };

  // A buffer is made before its view, so that nothing can fail while the view has no owner.
  Buffer(std::shared_ptr<Workspace> workspace, Kind kind)
      : workspace_(std::move(workspace)), kind_(kind) {}
  // With a queue it lasts only for a run, and stays on that run's queue.
  explicit Buffer(const Ptr& parent, std::shared_ptr<Queue> run_queue = nullptr)
      : workspace_(parent->workspace_),
        kind_(Kind::kView),
        parent_(parent),
        run_queue_(std::move(run_queue)) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() {
    logging_failure("releasing a buffer", [&] { release(); });
  }

  const View& view() const { return view_; }
  void set_view(View view) noexcept { view_ = std::move(view); }
  // For two roots: each gets the other's memory and workspace. Views stay with the memory.
  void swap_memory(Buffer& other) noexcept {
    std::swap(view_, other.view_);
    std::swap(workspace_, other.workspace_);
  }

  Kind kind() const { return kind_; }
  bool is_for_run() const { return run_queue_ != nullptr; }
  bool is_bound() const { return view_.root->is_bound(); }
  Workspace& workspace() const { return *workspace_; }
  const std::shared_ptr<Workspace>& shared_workspace() const { return workspace_; }
  Storage& storage() const { return *view_.storage; }
  const Allocation& allocation() const { return view_.storage->allocation(); }
  const Choice& choice() const { return view_.image ? view_.image->choice : allocation().choice; }
  // The queue on which its maps, copies and release are ordered.
  std::shared_ptr<Queue> queue() const;

  size_t offset() const { return view_.range.offset; }
  size_t size() const { return view_.range.bytes; }
  // A range of this buffer as one of its storage. Throws unless it lies inside.
  Range in_storage(Range range) const {
    return {offset() + checked_range(range.offset, range.bytes, size()).offset, range.bytes};
  }
  // The bytes that are its own, counted from its first.
  Layouts layouts() const;
  bool has_gaps() const;
  // Null unless its cl_mem is an image.
  const Layout* image() const {
    return !view_.layouts.empty() && view_.layouts[0].pixels ? view_.layouts.data() : nullptr;
  }
  // Null unless it is an image that only a run keeps current.
  ImageView* staged_image() const {
    return view_.image && view_.image->is_staged ? view_.image.get() : nullptr;
  }

  // Whether this buffer, or one that it is a view of, has been released or given a new backing.
  bool is_detached() const;
  zcopy_ownership ownership() const;

  cl_mem mem() const;
  std::pair<cl_mem, size_t> mem_and_offset() const;
  void set_kernel_argument(cl_kernel kernel, cl_uint index) const;
  void* host_pointer() const;

  // Blocks if `done` is null.
  void* map(Range range, zcopy_access access, Events after, Event* done);
  void unmap(Events after, Event* done);
  void bind();
  void unbind();
  void hand_to(const std::shared_ptr<Queue>& queue);
  // For a workspace of the same context.
  void set_workspace(std::shared_ptr<Workspace> workspace) { workspace_ = std::move(workspace); }

  // Returns the old one. With a callback, the release of a root does not block.
  std::function<void()> set_release_callback(std::function<void()> callback) {
    return std::exchange(release_callback_, std::move(callback));
  }
  void after_release(std::function<void()> action) { after_release_ = std::move(action); }
  // Only the first call does anything.
  void release(Release::Need need = Release::Need::kNothing);

 private:
  void release_view();

  std::shared_ptr<Workspace> workspace_;
  Kind kind_;
  View view_;
  std::shared_ptr<const Buffer> parent_;
  std::shared_ptr<Queue> run_queue_;
  std::function<void()> release_callback_;
  std::function<void()> after_release_;
  std::atomic<bool> is_released_{false};
};

// For memory that has no cl_mem.
void set_pointer_argument(Storage& storage, cl_kernel kernel, cl_uint index, size_t offset);

}  // namespace zcopy::core
