// Between a workspace's events and sync files.
#pragma once

#include "driver/device.hpp"
#include "opencl/queue.hpp"
#include "system/system.hpp"

namespace zcopy::core {

class Fences {
 public:
  Fences(cl_context context, const Device& device) : context_(context), device_(device) {}

  Event import_fence(int fd);
  // Holds the queue's later commands back until the dma-buf is idle.
  void follow_dma_buf(const Queue& queue, int fd, bool writing);
  // The flag says whether it is a real sync file.
  std::pair<Descriptor, bool> export_fence(cl_event event);

 private:
  bool has_semaphores(cl_device_info handle_types) const;
  Event watched(int fd, bool for_writing);
  Event import_semaphore(int fd);
  int export_semaphore(cl_event event);
  // Enqueues on a queue that has nothing else, since fences signal in any order.
  template <class Command>
  Event on_empty_queue(Command command);

  cl_context context_;
  const Device& device_;
  Mutex<Rank::kTable> mutex_;
  std::list<Work> queues_;  // Each with its last command.
};

}  // namespace zcopy::core
