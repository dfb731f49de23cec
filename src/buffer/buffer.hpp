// The caller's handle on a Storage, or on part of one.
#pragma once

#include "buffer/storage.hpp"

namespace zcopy::core {

// Throws unless the range lies within `size` bytes.
Range checked_range(size_t offset, size_t bytes, size_t size);

class Buffer {
 public:
  static std::shared_ptr<Buffer> open(const std::shared_ptr<Workspace>& workspace,
                                      const Request& request, const zcopy_buffer_options& options);
  static std::shared_ptr<Buffer> view(const std::shared_ptr<Buffer>& parent, Range range);
  // A view of the first bytes that has its parent's cl_mem. No other view may be used beside it,
  // since OpenCL forbids using a buffer and its sub-buffer at once.
  static std::shared_ptr<Buffer> front(const std::shared_ptr<Buffer>& parent, size_t bytes);
  // A handle on a run's binding, which owns nothing. `bound` is null for a bound pointer.
  static std::shared_ptr<Buffer> for_run(std::shared_ptr<Workspace> workspace,
                                         std::shared_ptr<Queue> queue,
                                         std::shared_ptr<Storage> storage, Range range,
                                         const std::shared_ptr<Buffer>& bound);

  explicit Buffer(std::shared_ptr<Workspace> workspace) : workspace_(std::move(workspace)) {}

  Workspace& workspace() const { return *workspace_; }
  const std::shared_ptr<Storage>& storage() const { return storage_; }
  // The queue on which its maps, copies and release are ordered.
  std::shared_ptr<Queue> queue() const;
  bool is_for_run() const { return run_queue_ != nullptr; }
  bool is_view() const { return parent_ != nullptr; }
  size_t offset() const { return range_.offset; }
  size_t size() const { return range_.bytes; }
  // A range of this buffer as one of its storage, if it lies inside.
  Range in_storage(Range range) const;

  // Whether this buffer, or one that it is a view of, has been released or given a new backing.
  bool detached() const;
  void require_attached() const;
  // The same, and it must not be a run's.
  void require_lasting() const;

  cl_mem mem() const;
  std::pair<cl_mem, size_t> mem_and_offset() const;
  void set_kernel_argument(cl_kernel kernel, cl_uint index) const;
  void* host_pointer() const;

  void* map(Range range, zcopy_access access, Events after, Event* done);
  void unmap(Events after, Event* done);
  void set_backing(const Request& request, const zcopy_buffer_options& options);
  void release();

  void hand_to(const std::shared_ptr<Queue>& queue);
  void after_release(std::function<void()> action) { after_release_ = std::move(action); }

  // Moving. Within one context only the workspace changes.
  void set_workspace(std::shared_ptr<Workspace> workspace) { workspace_ = std::move(workspace); }
  // Drops its storage for the other's, which must not be used again.
  void take_over(Buffer& other);
  // Closes its storage, and opens the same memory in another workspace.
  void reopen(const std::shared_ptr<Workspace>& workspace, const Request& request);

 private:
  void adopt_storage(std::shared_ptr<Storage> storage, const zcopy_buffer_options& options);
  void leave_storage();

  std::shared_ptr<Workspace> workspace_;
  std::shared_ptr<Storage> storage_;
  Range range_;
  std::shared_ptr<const Buffer> parent_;  // Set for a view.
  cl_mem sub_buffer_ = nullptr;           // The storage's.
  bool counts_sub_buffer_ = false;
  zcopy_release_callback release_callback_ = nullptr;
  void* release_user_data_ = nullptr;
  std::function<void()> after_release_;
  std::shared_ptr<Queue> run_queue_;  // Set for a run's.
  std::atomic<bool> released_{false};
};

}  // namespace zcopy::core
