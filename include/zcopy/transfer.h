/* Moving buffers and images between workspaces, on any devices of any vendors.
 *
 * Threads: any thread may call these. No other thread may use a buffer while it is moved.
 */
#ifndef ZCOPY_TRANSFER_H
#define ZCOPY_TRANSFER_H

#include <zcopy/buffer.h>

typedef ZCOPY_ENUM(zcopy_transfer){
    ZCOPY_TRANSFER_SHARED = 1,   /* Nothing crossed between devices. */
    ZCOPY_TRANSFER_MIGRATED = 2, /* The driver moved them inside one context. */
    ZCOPY_TRANSFER_BOUNCED = 3,  /* They went through host memory. */
} zcopy_transfer;

/* Static text: "shared", "migrated" or "bounced". */
ZCOPY_API const char* zcopy_transfer_name(zcopy_transfer transfer);

/* Says how page-aligned wrapped memory would move between the workspaces. It may block for a
 * first measurement. */
ZCOPY_CHECKED_API zcopy_status zcopy_query_transfer(zcopy_workspace* to, zcopy_workspace* from,
                                                    zcopy_transfer* out_transfer);

/* Copies all of `from` to the start of `to`, and says how; `out_transfer` may be null. Later work
 * on the queue of `to` sees the bytes. Between contexts it blocks.
 *
 * Of an image, only the pixels are read or written. Between two images, each row goes to the start
 * of the same row, whatever their pitches. A plain buffer is taken to have the image's pitch. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_transfer(zcopy_buffer* to, zcopy_buffer* from,
                                                     zcopy_transfer* out_transfer);

/* Makes a buffer another workspace's, with its contents, and says how; `out_transfer` may be null.
 * It must not be mapped or in a run. Between contexts it blocks, the cl_mem changes, views are
 * detached, and it must not be a view, a pool's or an allocation by pointer. An allocated image
 * may get a larger pitch. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_move(zcopy_buffer* buffer, zcopy_workspace* to,
                                                 zcopy_transfer* out_transfer);

#endif
