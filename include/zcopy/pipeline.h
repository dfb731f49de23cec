/* Runs kernels over host arrays in chunks, with upload, compute and download overlapped.
 *
 * Threads: one thread at a time may use a pipeline. The callback runs on that thread.
 */
#ifndef ZCOPY_PIPELINE_H
#define ZCOPY_PIPELINE_H

#include <zcopy/buffer.h>

typedef struct zcopy_pipeline zcopy_pipeline;

typedef struct zcopy_pipeline_options {
  size_t struct_size;
  /* The most items in a chunk. By default the widest array's chunk has at most 4 MiB, or in place
   * as much as the device allows. */
  size_t chunk_items;
  size_t streams; /* At most 64. The default is 3. */
} zcopy_pipeline_options;

#define ZCOPY_PIPELINE_OPTIONS_INIT \
  { sizeof(zcopy_pipeline_options), 0, 0 }

/* One array of a run: either ordinary memory or a buffer. This struct never grows. */
typedef struct zcopy_pipeline_array {
  const void* ptr;
  /* Wrapping memory once pins it, and saves a copy in every run. Like binding, a run makes the
   * buffer the host's from then on. */
  zcopy_buffer* buffer;
  size_t item_bytes;
  zcopy_access device_access; /* ZCOPY_READ, ZCOPY_OVERWRITE or ZCOPY_READ_WRITE. */
} zcopy_pipeline_array;

/* It lasts for one call of the callback. */
typedef struct zcopy_chunk {
  size_t struct_size;
  cl_command_queue queue; /* In-order. Enqueue the chunk's work here. */
  const cl_mem* mems;     /* One for each array, starting at the chunk's first item. */
  size_t first_item;
  size_t items;
} zcopy_chunk;

/* Any status but ZCOPY_OK stops the run and becomes its result; see zcopy_fail. */
typedef zcopy_status (*zcopy_chunk_callback)(const zcopy_chunk* chunk, void* user_data);

/* Makes a pipeline. Its streams and device memory come with its first run. */
ZCOPY_CHECKED_API zcopy_status zcopy_pipeline_create(zcopy_workspace* workspace,
                                                     const zcopy_pipeline_options* options,
                                                     zcopy_pipeline** out_pipeline);

/* Passes `items` items of every array through the callback, after earlier work on the workspace's
 * queue and runs in flight on the arrays, and blocks until all outputs are current. Arrays may be
 * larger than the device's memory; they must be the same memory or not overlap, unless both are
 * only read. If every array is in place, nothing is copied. After a failure, pure inputs are whole
 * and outputs undefined. */
ZCOPY_CHECKED_API zcopy_status zcopy_pipeline_run(zcopy_pipeline* pipeline,
                                                  const zcopy_pipeline_array* arrays,
                                                  size_t array_count, size_t items,
                                                  zcopy_chunk_callback callback, void* user_data);

/* Frees the device memory that it keeps between runs. */
ZCOPY_API void zcopy_pipeline_release(zcopy_pipeline* pipeline);

#endif
