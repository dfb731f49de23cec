// The caller's handle on a Storage.
#pragma once

#include <zcopy/buffer.h>

#include "buffer/storage.hpp"

namespace zcopy::core {

// The addresses of host memory. Throws if they are null or run off the address space.
Range host_addresses(const void* pointer, size_t bytes);

// Throws unless the range lies within `size` bytes.
Range checked_range(size_t offset, size_t bytes, size_t size);

Request wrap_request(const Workspace& workspace, const void* host, size_t bytes,
                     zcopy_access device_access, const zcopy_buffer_options& options);

class Buffer {
 public:
  static std::shared_ptr<Buffer> wrap(const std::shared_ptr<Workspace>& workspace, void* host,
                                      size_t bytes, zcopy_access device_access,
                                      const zcopy_buffer_options& options);
  static std::shared_ptr<Buffer> allocate(const std::shared_ptr<Workspace>& workspace, size_t bytes,
                                          zcopy_access device_access,
                                          const zcopy_buffer_options& options);

  Buffer(std::shared_ptr<Workspace> workspace, const zcopy_buffer_options& options);

  const std::shared_ptr<Storage>& storage() const { return storage_; }
  const Queue& queue() const { return *workspace_->queue(); }
  size_t size() const { return storage_->size(); }
  bool released() const { return released_; }
  cl_mem mem() const { return storage_->expose(); }

  void* map(Range range, zcopy_access access, Events after, Event* done);
  void unmap(Events after, Event* done);
  void release();

 private:
  std::shared_ptr<Workspace> workspace_;
  std::shared_ptr<Storage> storage_;
  zcopy_release_callback release_callback_;
  void* release_user_data_;
  std::atomic<bool> released_{false};
};

}  // namespace zcopy::core
