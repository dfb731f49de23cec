// Makes one side of a copy reachable for a command. A buffer gives its cl_mem if it can take
// commands now, and is otherwise mapped for as long as the copy takes.
#pragma once

#include "copy/location.hpp"

namespace zcopy::core {

class CopySide {
 public:
  // `context` is that of the queue which copies.
  CopySide(const Location& location, cl_context context, bool is_target);
  CopySide(const CopySide&) = delete;
  ~CopySide() {
    logging_failure("ending a copy that has failed", [&] { close(); });
  }

  // For the target. Rows of one buffer that lie between each other need one map for both sides.
  void widen_map_for(const CopySide& source);
  // Throws if the bytes may not be used now.
  void check() const;

  bool is_in_other_context() const { return is_in_other_context_; }
  // Whether the host may touch these bytes as soon as a blocking copy returns.
  bool is_the_hosts() const {
    return buffer_ == nullptr || (buffer_->is_bound() && !buffer_->is_for_run());
  }

  // Orders the queue after earlier work on the bytes, and says where they are.
  Place open(const Queue& copying);
  // Says that the command may still be running at close().
  void leave_in_flight() { is_in_flight_ = true; }
  // Orders later work on the bytes after the command.
  void close();

 private:
  bool needs_map() const;

  Buffer* buffer_;  // Null for ordinary memory.
  std::byte* host_;
  bool is_target_;
  bool is_in_other_context_;
  Layout layout_;  // In the storage, or from `host_`.
  Range map_range_;
  zcopy_access map_access_ = ZCOPY_READ;

  std::shared_ptr<Queue> buffers_queue_;
  const Queue* queue_ = nullptr;  // Where the buffer is used, between open() and close().
  enum class Reach { kNone, kByCommand, kByMap } reach_ = Reach::kNone;
  bool is_in_flight_ = false;
};

}  // namespace zcopy::core
