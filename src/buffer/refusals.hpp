// What may be done with a buffer now. Each function throws the refusal, and changes nothing.
#pragma once

#include "buffer/buffer.hpp"

namespace zcopy::core {

void require_attached(const Buffer& buffer);
// The same, and it must not be a run's.
void require_lasting(const Buffer& buffer);
// Kernels must be allowed to use it in those ways.
void require_access(const Buffer& buffer, bool reading, bool writing);

// These two take a range in the storage.
void require_whole_rows(const Buffer& buffer, Range range);
void require_mappable(const Buffer& buffer, const void* handle, Range range, zcopy_access access);

// All that the action itself would check.
void require_allowed(const Buffer& buffer, zcopy_action action);

// Whether it is a staged image that no run has, and so has no cl_mem for kernels.
inline bool lacks_run(const Buffer& buffer) {
  const ImageView* image = buffer.staged_image();
  return image != nullptr && image->open_runs == 0;
}

}  // namespace zcopy::core
