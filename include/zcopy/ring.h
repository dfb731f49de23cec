/* Several steps in flight, so that one step's transfers overlap another's kernels.
 *
 * A ring has a few slots, each an io on a queue of its own. For each step: take a slot, fill or
 * bind its inputs, call zcopy_io_begin on its io, enqueue kernels on its queue, and submit. Steps
 * are collected in the order of their submission, by zcopy_ring_collect or through a callback.
 *
 * Threads: one thread at a time may use a ring and its ios. Callbacks run on that thread.
 */
#ifndef ZCOPY_RING_H
#define ZCOPY_RING_H

#include <zcopy/io.h>

typedef struct zcopy_ring zcopy_ring;

/* It belongs to the ring, as do its io and its queue. Later versions may add fields at the end. */
typedef struct zcopy_slot {
  size_t index;  /* From zero to one less than the number of slots. */
  uint64_t step; /* The number of the step for which it was last taken, from zero. */
  zcopy_io* io;
  cl_command_queue queue; /* The io's, which zcopy_io_set_stream changes. */
} zcopy_slot;

/* Gets each step that has ended, with its memory the host's again. If `status` is a failure, the
 * outputs are undefined and zcopy_last_error has the cause. It may use the slot's io, but not the
 * ring. If it throws a C++ exception, the call that it is in fails, and passes on no further step.
 */
typedef void (*zcopy_step_callback)(const zcopy_slot* slot, zcopy_status status, void* user_data);

typedef struct zcopy_ring_options {
  size_t struct_size;
  size_t slots; /* Up to 64. The default is 3. */
  zcopy_step_callback callback;
  void* user_data;
} zcopy_ring_options;

#define ZCOPY_RING_OPTIONS_INIT \
  { sizeof(zcopy_ring_options), 0, NULL, NULL }

/* Makes a ring whose slots have no names bound. */
ZCOPY_CHECKED_API zcopy_status zcopy_ring_create(zcopy_workspace* workspace,
                                                 const zcopy_ring_options* options,
                                                 zcopy_ring** out_ring);

/* The number of slots, and of steps that have been submitted and not yet collected. */
ZCOPY_API size_t zcopy_ring_size(const zcopy_ring* ring);
ZCOPY_API size_t zcopy_ring_pending(const zcopy_ring* ring);

/* Gives a slot without taking it, so that its memory can be bound once. */
ZCOPY_CHECKED_API zcopy_status zcopy_ring_slot(zcopy_ring* ring, size_t index,
                                               const zcopy_slot** out_slot);

/* Gives the slot of the next step; the same one until that is submitted. With a callback, it blocks
 * while no slot is free, and may first pass on other steps that have ended. Without one, it fails
 * with ZCOPY_ERROR_IN_RUN if every slot is pending. */
ZCOPY_CHECKED_API zcopy_status zcopy_ring_take(zcopy_ring* ring, const zcopy_slot** out_slot);

/* Ends the run of the slot that was taken, like zcopy_io_end_async. Pass the events of kernels that
 * may fail. A failure of the step is reported when that step is collected. */
ZCOPY_CHECKED_API zcopy_status zcopy_ring_submit(zcopy_ring* ring, cl_uint wait_count,
                                                 const cl_event* wait_events);

/* Blocks until the oldest pending step has ended, and returns that step's status. It gives the slot
 * even if the step failed, and does not call the callback. With no step pending it fails with
 * ZCOPY_ERROR_NOT_IN_RUN. */
ZCOPY_CHECKED_API zcopy_status zcopy_ring_collect(zcopy_ring* ring, const zcopy_slot** out_slot);

/* Collects every pending step. Each goes to the callback; with none, the first failure is the
 * result. */
ZCOPY_CHECKED_API zcopy_status zcopy_ring_wait(zcopy_ring* ring);

/* Blocks until all bound memory may be freed. Pending steps do not reach the callback. */
ZCOPY_API void zcopy_ring_release(zcopy_ring* ring);

#endif
