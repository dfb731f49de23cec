// One array of a pipeline's run, and what the run calls for each chunk.
#pragma once

#include <zcopy/pipeline.h>

#include "buffer/buffer.hpp"

namespace zcopy::core {

struct PipelineArray {
  std::byte* host;  // For a buffer, it is set only while that is mapped.
  Buffer::Ptr buffer;
  size_t item_bytes;
  zcopy_access access;
};

using PipelineArrays = std::vector<PipelineArray>;
using ChunkCallback = std::function<void(const zcopy_chunk&)>;

}  // namespace zcopy::core
