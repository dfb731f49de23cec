// Cuts host arrays into chunks and passes them through the caller's kernels.
#pragma once

#include <zcopy/pipeline.h>

#include "buffer/buffer.hpp"

namespace zcopy::core {

class Pipeline {
 public:
  struct Array {
    std::byte* host;
    std::shared_ptr<Buffer> buffer;
    size_t item_bytes;
    zcopy_access access;
  };
  using Callback = std::function<void(const zcopy_chunk&)>;

  Pipeline(std::shared_ptr<Workspace> workspace, const zcopy_pipeline_options& options);

  void run(std::vector<Array> arrays, size_t items, const Callback& callback);

 private:
  // One array's memory on one stream.
  struct Slot {
    Mem mem;
    size_t bytes = 0;
    PinnedPool::Lease pinned;
    // Where the block's bytes belong once they have arrived.
    std::byte* destination = nullptr;
    size_t arriving = 0;
  };
  struct Lane {
    std::shared_ptr<Queue> queue;
    std::vector<Slot> slots;
  };

  void check_arrays(const std::vector<Array>& arrays, size_t items) const;
  static std::pair<Range, zcopy_access> map_for(const std::vector<Array>& arrays,
                                                const Buffer& buffer, size_t items);
  bool can_lend(const Buffer& buffer, zcopy_placement placement, size_t step) const;
  bool is_one_pinned_chunk(const std::vector<Array>& arrays, size_t items) const;
  bool all_in_place(const std::vector<Array>& arrays, size_t items) const;
  size_t chunk_items(const std::vector<Array>& arrays, size_t items, size_t chunk_bytes) const;
  size_t overlapped_chunk_items(const std::vector<Array>& arrays, size_t items) const;
  Lane& lane(size_t index);

  void run_serial(const std::vector<Array>& arrays, size_t items, const Callback& callback);
  void run_overlapped(const std::vector<Array>& arrays, size_t items, const Callback& callback);
  void prepare(Lane& lane, const std::vector<Array>& arrays, size_t chunk);
  static void enqueue_chunk(Lane& lane, const std::vector<Array>& arrays, size_t first,
                            size_t items, const Callback& callback, const ParallelCopies& copies);
  static void drain(Lane& lane, const ParallelCopies& copies);

  std::shared_ptr<Workspace> workspace_;
  size_t chunk_items_;
  std::vector<Lane> lanes_;
};

}  // namespace zcopy::core
