// Pinned host memory through which one chunk of ordinary memory at a time goes to or from a device.
// Staged runs, large files and the pipeline all move their chunks with these steps.
#pragma once

#include "base/parallel_copy.hpp"
#include "opencl/copy_command.hpp"

namespace zcopy::core {

struct PinnedBlock {
  // An event costs a microsecond. A caller can save it if it will finish the queue before anybody
  // uses the block again.
  enum Tracking { kTracked, kUntracked };

  // Blocks until the host may touch the block.
  void wait(const Queue& queue) {
    if (const Event event = std::move(last_use)) queue.wait(event.get());
  }
  bool is_idle() const { return !last_use || has_completed(last_use.get()); }

  // Waits for the block, copies into it, and enqueues its transfer.
  void upload(const Queue& queue, const Place& to, const std::byte* from, size_t count,
              const ParallelCopies& copies, Tracking tracking = kTracked) {
    wait(queue);
    copies.copy(host, from, count, true);
    enqueue_copy(queue, to, {.host = host}, count, 1, event_for(tracking));
  }

  // Only enqueues, so the block's last use must have ended or be earlier on that in-order queue.
  void download(const Queue& queue, const Place& from, size_t count, Tracking tracking = kTracked) {
    enqueue_copy(queue, {.host = host}, from, count, 1, event_for(tracking));
  }
  // The second half of a download.
  void copy_out(const Queue& queue, std::byte* to, size_t count, const ParallelCopies& copies) {
    wait(queue);
    copies.copy(to, host, count);
  }

  Mem mem;
  std::byte* host;
  size_t bytes;
  Event last_use;

 private:
  cl_event* event_for(Tracking tracking) { return tracking == kTracked ? last_use.out() : nullptr; }
};

}  // namespace zcopy::core
