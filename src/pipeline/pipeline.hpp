// Cuts host arrays into chunks and passes them through the caller's kernels.
#pragma once

#include "pipeline/overlapped.hpp"

namespace zcopy::core {

class Pipeline {
 public:
  Pipeline(std::shared_ptr<Workspace> workspace, const zcopy_pipeline_options& options);

  void run(PipelineArrays arrays, size_t items, const ChunkCallback& callback);

 private:
  size_t chunk_items(const PipelineArrays& arrays, size_t items, size_t chunk_bytes) const;
  size_t overlapped_chunk_items(const PipelineArrays& arrays, size_t items) const;

  bool can_bind_chunks(const Buffer& buffer, zcopy_placement placement, size_t step) const;
  bool is_pointer_in_place(const PipelineArray& array, size_t items, size_t chunk) const;
  bool all_in_place(const PipelineArrays& arrays, size_t items) const;
  bool is_one_pinned_chunk(const PipelineArrays& arrays, size_t items) const;

  void run_serial(const PipelineArrays& arrays, size_t items, const ChunkCallback& callback);
  void run_chunks_as_runs(const PipelineArrays& arrays, size_t items,
                          const ChunkCallback& callback);
  void run_overlapped(PipelineArrays arrays, size_t items, const ChunkCallback& callback);

  std::shared_ptr<Workspace> workspace_;
  size_t chunk_items_;  // Zero unless the caller has chosen.
  OverlappedRuns overlapped_;
};

}  // namespace zcopy::core
