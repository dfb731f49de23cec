/* Copies between any two of ordinary memory and buffers, of any route and any workspace.
 *
 * Threads: any thread may copy. A copy comes after earlier work on the queues of the workspace and
 * of both buffers, and later work on those queues sees it. It also comes after a run in flight that
 * has its ordinary memory. The bytes must not be mapped, and the two sides must not overlap.
 *
 * During a run, a copy uses a bound buffer as a kernel would: it must not write what is only an
 * input, and bytes that are in no input or output are the device's scratch, apart from the host's.
 */
#ifndef ZCOPY_COPY_H
#define ZCOPY_COPY_H

#include <zcopy/buffer.h>

/* One side of a copy. Make it with the functions below; it never grows. */
typedef struct zcopy_location {
  zcopy_buffer* buffer; /* Null for ordinary memory. */
  const void* ptr;
  size_t offset;    /* In bytes. */
  size_t row_pitch; /* In bytes. Zero means that rows have no padding. */
} zcopy_location;

/* NOLINTBEGIN(modernize-use-nullptr) */
/* A location in ordinary memory. */
static inline zcopy_location zcopy_at_host(const void* ptr, size_t row_pitch) {
  const zcopy_location location = {NULL, ptr, 0, row_pitch};
  return location;
}

/* A location `offset` bytes into a buffer. */
static inline zcopy_location zcopy_at_buffer(zcopy_buffer* buffer, size_t offset,
                                             size_t row_pitch) {
  const zcopy_location location = {buffer, NULL, offset, row_pitch};
  return location;
}
/* NOLINTEND(modernize-use-nullptr) */

/* Copies `rows` rows of `row_bytes` bytes; a plain copy has one row. Bytes between rows keep their
 * values. It blocks if the host takes part: on return, ordinary memory holds the result or may be
 * reused. */
ZCOPY_CHECKED_API zcopy_status zcopy_copy(zcopy_workspace* workspace, zcopy_location to,
                                          zcopy_location from, size_t row_bytes, size_t rows);

/* The same without blocking, and also after `wait_events`. Ordinary memory and bound buffers are
 * borrowed until `out_event` has completed. It does block for a buffer or a run of another
 * context, and so it may on a GPU: see the quirks eager-writes and pending-maps. */
ZCOPY_CHECKED_API zcopy_status zcopy_copy_async(zcopy_workspace* workspace, zcopy_location to,
                                                zcopy_location from, size_t row_bytes, size_t rows,
                                                cl_uint wait_count, const cl_event* wait_events,
                                                cl_event* out_event);

#endif
