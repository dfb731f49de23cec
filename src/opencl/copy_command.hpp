// The commands that copy bytes or rows to, from and between buffers.
#pragma once

#include "opencl/queue.hpp"

namespace zcopy::core {

// A device buffer for commands that are enqueued on one queue while this lives. The queue keeps
// small ones for reuse, as NVIDIA's driver can hang if one is freed during a copy to the host.
class Temporary {
 public:
  Temporary(const Queue& queue, size_t bytes);
  Temporary(const Temporary&) = delete;
  ~Temporary();

  cl_mem get() const { return mem_.get(); }

 private:
  const Queue& queue_;
  size_t bytes_;
  Mem mem_;
};

// One side of a copy command: an offset in a cl_mem, or else a host address.
struct Place {
  cl_mem mem = nullptr;
  size_t offset = 0;
  std::byte* host = nullptr;
  size_t pitch = 0;

  Place row(size_t index) const {
    return mem != nullptr ? Place{mem, offset + index * pitch}
                          : Place{.host = host + index * pitch};
  }
};

// Non-blocking. At least one side is a cl_mem, and the pitches matter only for several rows.
void enqueue_copy(const Queue& queue, const Place& to, const Place& from, size_t row_bytes,
                  size_t rows = 1, cl_event* done = nullptr);

}  // namespace zcopy::core
