// Copies between host memory and buffers.
#pragma once

#include "buffer/buffer.hpp"

namespace zcopy::core {

struct Location {
  Buffer* buffer;  // Null for host memory.
  std::byte* host;
  size_t offset;
  size_t row_pitch;
};

class Copy {
 public:
  // Throws if the copy is refused, and changes nothing. `context` is that of the queue for run().
  Copy(cl_context context, const Location& to, const Location& from, size_t row_bytes,
       size_t rows = 1);

  // Blocks while the host has a part in it, unless `done` is given.
  void run(Workspace& workspace, const Queue& queue, Events after = {},
           Event* done = nullptr) const;

 private:
  void check_rows(size_t first, size_t rows) const;

  cl_context context_;
  size_t row_bytes_;
  size_t rows_;
  Location to_;
  Location from_;
  // Set if a map lies between the rows, so that they must be copied one at a time.
  bool row_by_row_ = false;
};

}  // namespace zcopy::core
