// A handle on a Storage, or on part of one.
#pragma once

#include <zcopy/ownership.h>

#include "buffer/storage.hpp"

namespace zcopy::core {

// Throws unless the range lies within `size` bytes.
Range checked_range(size_t offset, size_t bytes, size_t size);
// Null if the options have no release callback.
std::function<void()> callback_of(const zcopy_buffer_options& options);

class Buffer {
 public:
  using Ptr = std::shared_ptr<Buffer>;

  static Ptr open(const std::shared_ptr<Workspace>& workspace, const Request& request,
                  const zcopy_buffer_options& options);
  // For a bound pointer: the buffer that starts there, or else one that only bindings use.
  static Ptr open_pointer(const std::shared_ptr<Workspace>& workspace,
                          const std::shared_ptr<Queue>& queue, Request request);
  // The first half of that. It is null if there is no such buffer, and throws if the pointer
  // conflicts with another.
  static Ptr at_pointer(const std::shared_ptr<Workspace>& workspace, const Request& request);

  static Ptr view(const Ptr& parent, Range range);
  // A view of the first bytes that has its parent's cl_mem. No other view may be used beside it,
  // since OpenCL forbids using a buffer and its sub-buffer at once. With a queue, it is a run's.
  static Ptr front(const Ptr& parent, size_t bytes, std::shared_ptr<Queue> run_queue = nullptr);

  // A view that has no cl_mem of its own. If some of its bytes are not its own, `rows` has those
  // that are, at their offsets in the parent.
  static Ptr span(const Ptr& parent, Range range, std::vector<Rows> rows = {});
  // `offset` is that of the lowest row.
  static Ptr view_image(const Ptr& parent, size_t offset, const HostImage& layout,
                        zcopy_access access, bool bottom_up = false);
  static Ptr allocate_image(const std::shared_ptr<Workspace>& workspace, HostImage layout,
                            zcopy_access access, const zcopy_buffer_options& options);

  explicit Buffer(std::shared_ptr<Workspace> workspace) : workspace_(std::move(workspace)) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() {
    ignoring_failure([&] { release(); });
  }

  Workspace& workspace() const { return *workspace_; }
  Storage& storage() const { return *storage_; }
  const std::shared_ptr<Storage>& shared_storage() const { return storage_; }
  // The queue on which its maps, copies and release are ordered.
  std::shared_ptr<Queue> queue() const {
    return run_queue_ ? run_queue_ : storage_->home_of(*holder_);
  }
  bool is_for_run() const { return run_queue_ != nullptr; }
  bool is_view() const { return parent_ != nullptr; }
  bool is_bound() const { return holder_->bound; }
  size_t offset() const { return range_.offset; }
  size_t size() const { return range_.bytes; }
  bool has_gaps() const { return !rows_.empty(); }
  // The bytes that are its own, counted from its first.
  std::vector<Rows> own_rows() const;
  // Null unless it is a view of that kind.
  ImageView* image_view() const { return image_ ? &image_->view : nullptr; }
  // Null unless its cl_mem is an image.
  const HostImage* image() const {
    return image_ ? &image_->view.layout : storage_->request().as<HostImage>();
  }
  const Choice& choice() const { return image_ ? image_->choice : storage_->choice(); }
  // A range of this buffer as one of its storage, if it lies inside.
  Range in_storage(Range range) const {
    return {offset() + checked_range(range.offset, range.bytes, size()).offset, range.bytes};
  }

  // Whether this buffer, or one that it is a view of, has been released or given a new backing.
  bool detached() const;
  void require_attached() const;
  // The same, and it must not be a run's.
  void require_lasting() const;
  // Throws unless kernels may use it in those ways.
  void require_access(bool reading, bool writing) const;
  // Throws what the action would.
  void check(zcopy_action action) const;
  void check_map(const void* handle, Range range, zcopy_access access) const;
  zcopy_ownership ownership() const;

  cl_mem mem() const;
  std::pair<cl_mem, size_t> mem_and_offset() const;
  void set_kernel_argument(cl_kernel kernel, cl_uint index) const;
  void* host_pointer() const;

  void* map(Range range, zcopy_access access, Events after, Event* done);
  void unmap(Events after, Event* done);
  void bind() { storage_->bind(*holder_, holds_ || parent_); }
  // For the buffer of a bound pointer. False if it cannot be parked, or has been dropped since.
  bool set_parked(bool parked) {
    return holds_ && !released_ && storage_->request().unshareable == nullptr &&
           storage_->set_parked(*holder_, parked);
  }
  void unbind();
  void hand_to(const std::shared_ptr<Queue>& queue);
  void release();
  void await_work(const std::shared_ptr<void>& kept) { storage_->await_work(*holder_, kept); }
  void after_release(std::function<void()> action) { after_release_ = std::move(action); }
  void set_release_callback(std::function<void()> callback) {
    release_callback_ = std::move(callback);
  }

  void set_backing(const Request& request, const zcopy_buffer_options& options);
  // Moving. Within one context only the workspace changes.
  void set_workspace(std::shared_ptr<Workspace> workspace) { workspace_ = std::move(workspace); }
  // Drops its storage for the other's, which must not be used again.
  void take_over(Buffer& other);
  // Closes its storage, and opens the same memory in another workspace.
  void reopen(const std::shared_ptr<Workspace>& workspace, const Request& request);

 private:
  struct Image {
    Image(const HostImage& layout, size_t offset, bool bottom_up)
        : view{layout, offset, bottom_up} {}
    ImageView view;
    Choice choice;
  };

  bool lacks_run() const { return image_ && image_->view.is_staged() && image_->view.runs == 0; }
  void hold(std::shared_ptr<Storage> storage, std::shared_ptr<Holder> holder, bool holds = true);

  std::shared_ptr<Workspace> workspace_;
  std::shared_ptr<Storage> storage_;
  std::shared_ptr<Holder> holder_;
  bool holds_ = false;  // False if the holder is another buffer's.
  Range range_;
  cl_mem mem_ = nullptr;                  // The storage's, or one of its sub-buffers.
  std::shared_ptr<const Buffer> parent_;  // Set for a view.
  bool has_sub_buffer_ = false;
  std::vector<Rows> rows_;        // Of a view with gaps, counted from its first byte.
  std::shared_ptr<Image> image_;  // A run's buffer shares its parent's.
  std::shared_ptr<Queue> run_queue_;
  std::function<void()> release_callback_;
  std::function<void()> after_release_;
  std::atomic<bool> released_{false};
};

}  // namespace zcopy::core
