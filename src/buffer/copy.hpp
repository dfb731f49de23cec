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

struct Extent {
  size_t row_bytes;
  size_t rows;
};

// Blocks while the host has a part in it, unless `done` is given.
void copy(Workspace& workspace, const Queue& queue, const Location& to, const Location& from,
          Extent extent, Events after, Event* done);

}  // namespace zcopy::core
