/* Streams, and memory that is allocated and freed in a stream's order.
 *
 * A stream is an in-order queue of a workspace. Work on different streams may overlap. A token is a
 * plain cl_event, so your own kernels and other libraries' join in.
 *
 * Threads: any number of threads may use a stream or a pool at once.
 */
#ifndef ZCOPY_STREAM_H
#define ZCOPY_STREAM_H

#include <zcopy/copy.h>
#include <zcopy/io.h>

typedef struct zcopy_stream zcopy_stream;
typedef struct zcopy_pool zcopy_pool;

/* Makes a stream with a queue of its own. */
ZCOPY_CHECKED_API zcopy_status zcopy_stream_create(zcopy_workspace* workspace,
                                                   zcopy_stream** out_stream);

/* Makes a stream of an in-order queue for the workspace's context and device, such as another
 * library's or the workspace's own. It retains the queue; your reference remains yours. */
ZCOPY_CHECKED_API zcopy_status zcopy_stream_adopt(zcopy_workspace* workspace,
                                                  cl_command_queue queue,
                                                  zcopy_stream** out_stream);

/* Borrowed until the stream is released. Null gives null. */
ZCOPY_API cl_command_queue zcopy_stream_queue(const zcopy_stream* stream);

/* Makes the stream's later work wait for `wait_events`, and gives one token for those and for all
 * its earlier work. The token fails if one of the events does. The host does not wait. */
ZCOPY_CHECKED_API zcopy_status zcopy_stream_join(zcopy_stream* stream, cl_uint wait_count,
                                                 const cl_event* wait_events, cl_event* out_event);

/* Hands a buffer of the same context to the stream, with its parent and views. The stream's later
 * work comes after all that is now on the buffer's last stream or queue. From now on the buffer's
 * maps, copies and release are ordered on this stream. */
ZCOPY_CHECKED_API zcopy_status zcopy_stream_take(zcopy_stream* stream, zcopy_buffer* buffer);

/* zcopy_copy_async on the stream, which takes the buffers of its own context. */
ZCOPY_CHECKED_API zcopy_status zcopy_stream_copy_async(zcopy_stream* stream, zcopy_location to,
                                                       zcopy_location from, size_t row_bytes,
                                                       size_t rows, cl_uint wait_count,
                                                       const cl_event* wait_events,
                                                       cl_event* out_event);

/* Blocks until the stream's earlier work has ended, and reports a failure of it that the driver
 * shows. A kernel's failure is certain to be reported only if its event was joined. */
ZCOPY_CHECKED_API zcopy_status zcopy_stream_wait(zcopy_stream* stream);

/* Drops the handle. Enqueued work goes on. */
ZCOPY_API void zcopy_stream_release(zcopy_stream* stream);

/* Puts an io's later runs on a stream of its context, or with null back on the workspace's queue.
 * It blocks until a run in flight has ended. */
ZCOPY_CHECKED_API zcopy_status zcopy_io_set_stream(zcopy_io* io, zcopy_stream* stream);

typedef struct zcopy_pool_options {
  size_t struct_size;
  size_t limit_bytes; /* The most that the pool may hold, in use or not. The default is no limit. */
  /* For its blocks. Null means ZCOPY_USE_INTERMEDIATE. A release callback is ignored. */
  const zcopy_buffer_options* buffer_options;
} zcopy_pool_options;

#define ZCOPY_POOL_OPTIONS_INIT \
  { sizeof(zcopy_pool_options), 0, NULL }

typedef struct zcopy_pool_usage {
  size_t struct_size;
  uint64_t bytes_in_use; /* Of whole blocks, which are up to a quarter larger than asked. */
  uint64_t bytes_held;   /* In use or free. */
  uint64_t peak_bytes_held;
  uint64_t allocations;
  uint64_t reuses; /* Allocations that a free block served. */
} zcopy_pool_usage;

#define ZCOPY_POOL_USAGE_INIT \
  { sizeof(zcopy_pool_usage), 0, 0, 0, 0, 0 }

/* Makes an empty pool. */
ZCOPY_CHECKED_API zcopy_status zcopy_pool_create(zcopy_workspace* workspace,
                                                 const zcopy_pool_options* options,
                                                 zcopy_pool** out_pool);

/* Gives a read-write buffer with undefined contents, for use by the stream's later work. If its
 * block was used before, that work comes after the block's last use. If memory runs
 * out, for this or any buffer of the workspace, its pools give back their free blocks first. */
ZCOPY_CHECKED_API zcopy_status zcopy_pool_allocate(zcopy_pool* pool, zcopy_stream* stream,
                                                   size_t bytes, zcopy_buffer** out_buffer);

/* Takes the buffer and releases it, so that a pool's block is free after the stream's earlier work.
 * zcopy_buffer_release does the same on the buffer's last stream. If the take fails, it is kept. */
ZCOPY_CHECKED_API zcopy_status zcopy_stream_free_buffer(zcopy_stream* stream, zcopy_buffer* buffer);

/* Gives free blocks back to the driver until the pool holds at most `keep_bytes` or has none. It
 * blocks where zcopy_buffer_release would. */
ZCOPY_CHECKED_API zcopy_status zcopy_pool_trim(zcopy_pool* pool, size_t keep_bytes);

/* Fills in a struct that you initialised with ZCOPY_POOL_USAGE_INIT. */
ZCOPY_CHECKED_API zcopy_status zcopy_query_pool_usage(const zcopy_pool* pool,
                                                      zcopy_pool_usage* out_usage);

/* Drops the handle. Its buffers live on. */
ZCOPY_API void zcopy_pool_release(zcopy_pool* pool);

#endif
