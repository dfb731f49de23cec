// The entry points of zcopy/pipeline.h.
#include "api/boundary.hpp"
#include "pipeline/pipeline.hpp"

using namespace zcopy::core;

struct zcopy_pipeline {
  std::unique_ptr<Pipeline> core;
};

zcopy_status zcopy_pipeline_create(zcopy_workspace* workspace,
                                   const zcopy_pipeline_options* options,
                                   zcopy_pipeline** out_pipeline) {
  return create(__func__, out_pipeline, [&] {
    return std::make_unique<Pipeline>(core_of(workspace), read_options(options));
  });
}

zcopy_status zcopy_pipeline_run(zcopy_pipeline* pipeline, const zcopy_pipeline_array* arrays,
                                size_t array_count, size_t items, zcopy_chunk_callback callback,
                                void* user_data) {
  return guarded(__func__, [&] {
    if (callback == nullptr) fail_null("the callback");
    PipelineArrays list;
    for (const zcopy_pipeline_array& array : std::span(
             array_count > 0 ? non_null(arrays, "the list of arrays") : arrays, array_count)) {
      list.push_back({static_cast<std::byte*>(const_cast<void*>(array.ptr)),
                      array.buffer != nullptr ? array.buffer->core : nullptr, array.item_bytes,
                      checked_access(array.device_access)});
    }
    required(pipeline, "the pipeline")
        .core->run(std::move(list), items, [&](const zcopy_chunk& chunk) {
          if (const zcopy_status status = callback(&chunk, user_data); status != ZCOPY_OK) {
            fail(status, "the callback stopped the run at item ", chunk.first_item,
                 "; the last error was: ", zcopy_last_error());
          }
        });
  });
}

void zcopy_pipeline_release(zcopy_pipeline* pipeline) { destroy(pipeline); }
