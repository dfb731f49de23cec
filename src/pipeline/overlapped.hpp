// A pipeline's runs on a device that needs copies. Chunks go round the streams, each of which has
// device memory for one. Pinned arrays need no wait until the end; ordinary memory passes through a
// pinned block, which the host empties and refills when its stream comes round again.
//
// This is not built on a ring of ios. An io's cl_mem belongs to an array, and here it must belong
// to a stream, so that no chunk costs a wrap, and an array may be larger than the device's memory.
#pragma once

#include "pipeline/array.hpp"

namespace zcopy::core {

class OverlappedRuns {
 public:
  OverlappedRuns(Workspace& workspace, size_t streams) : workspace_(workspace), streams_(streams) {}

  // The size of chunk at which an array of that many bytes overlaps well.
  static size_t chunk_bytes_for(size_t array_bytes);
  // It is made when it is first needed.
  const std::shared_ptr<Queue>& queue(size_t stream);

  // Every array has a host address. It comes after the workspace's queue, and blocks.
  void run(const PipelineArrays& arrays, size_t items, size_t chunk_items,
           const ChunkCallback& callback);

 private:
  // One array's memory on one stream.
  struct Slot {
    Mem mem;
    size_t bytes = 0;
    PinnedPool::Lease pinned;
    // Where the block's bytes belong once they have been downloaded, if they are being.
    std::span<std::byte> destination;
  };
  struct Stream {
    std::shared_ptr<Queue> queue;
    std::vector<Slot> slots;
  };

  bool goes_through_block(const PipelineArray& array) const;
  void prepare(Stream& stream, const PipelineArrays& arrays, size_t chunk_items);
  static void upload(const Queue& queue, Slot& slot, std::span<std::byte> host,
                     const ParallelCopies& copies);
  static void download(const Queue& queue, Slot& slot, std::span<std::byte> host);
  static void enqueue_chunk(Stream& stream, const PipelineArrays& arrays, size_t first,
                            size_t items, const ChunkCallback& callback,
                            const ParallelCopies& copies);
  static void empty_blocks(Stream& stream, const ParallelCopies& copies);

  Workspace& workspace_;
  std::vector<Stream> streams_;
};

}  // namespace zcopy::core
