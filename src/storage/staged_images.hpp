// During a run, a staged image and the storage's buffer each have a version of the image's bytes.
// These functions keep the two the same at every point where the buffer is used.
#pragma once

#include "storage/storage.hpp"

namespace zcopy::core {

// Each of these two goes on past a failure, and then throws the first.
void begin_staged_images(Locked& state, const RunUse& run);
void end_staged_images(Locked& state, const RunUse& run);

// For a command that uses those bytes of the buffer during a run. The first goes before it, and
// brings the buffer up to date. The second goes after one that writes, and does so for the images.
void flush_staged_images(Locked& state, const Queue& queue, const Layout& bytes);
void refill_staged_images(Locked& state, const Queue& queue, const Layout& bytes);

}  // namespace zcopy::core
