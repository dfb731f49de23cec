/* Finding the fastest placement of each bound array, for your own kernels on this device.
 *
 * Threads: these are calls on a zcopy_io, which one thread at a time may use.
 */
#ifndef ZCOPY_TUNE_H
#define ZCOPY_TUNE_H

#include <zcopy/io.h>

/* Launches one step's kernels. It is called inside a run, which it cannot end, and must ask for
 * each cl_mem anew. It must leave no work on other queues that the io's queue does not wait for. To
 * fail, return a failure, with its cause from zcopy_fail. */
typedef zcopy_status (*zcopy_launch_callback)(zcopy_io* io, void* user_data);

typedef struct zcopy_tune_options {
  size_t struct_size;
  /* After this long, no further mix is tried. The default is no limit. */
  size_t max_milliseconds;
  /* Gives the time in microseconds, and gets the step's user data. The default is a steady clock.
   */
  double (*clock)(void* user_data);
} zcopy_tune_options;

#define ZCOPY_TUNE_OPTIONS_INIT \
  { sizeof(zcopy_tune_options), 0, NULL }

/* One mix of placements, and how it did. */
typedef struct zcopy_trial {
  const zcopy_placement* placements; /* One for each name. */
  double microseconds;               /* The median time of a run, or zero if it failed. */
  size_t runs;                       /* How many were timed. A slow mix is dropped after a few. */
  const char* failure;               /* The cause, or null if nothing failed. */
} zcopy_trial;

/* zcopy owns it, and later versions may add fields. */
typedef struct zcopy_tuning {
  size_t struct_size;
  const char* const* names; /* All that are bound, sorted. */
  size_t name_count;
  const zcopy_trial* trials; /* The first has the placements that the io had before. */
  size_t trial_count;
  const zcopy_trial* kept; /* The one that the io has now. */
} zcopy_tuning;

/* Runs `step` many times, with each bound pointer under each placement that its memory allows, and
 * keeps the fastest mix. A buffer or a frame keeps the placement that it was made with. It blocks,
 * and needs host memory for a copy of all that the kernels write. Each pointer is timed as one that
 * stays bound, even if its name has so far got a new one in every step.
 *
 * Every run starts from the arrays' present values, and they have those again on return. Memory
 * that is not bound to the io is not restored. A mix under which the step fails is dropped. If the
 * step fails under the placements that the io had, so does this call, and the io keeps those.
 *
 * `out_tuning` may be null. The result lasts until the io is tuned again or released. */
ZCOPY_CHECKED_API zcopy_status zcopy_io_tune(zcopy_io* io, zcopy_launch_callback step,
                                             void* user_data, const zcopy_tune_options* options,
                                             const zcopy_tuning** out_tuning);

/* Gives a bound name a placement, such as one that an earlier start of the program found by tuning.
 * It holds for each pointer that the name gets, until it is unbound; zero lets zcopy choose again.
 * It has no effect where the memory does not allow it, where the workspace has require_in_place or
 * force_staging, or while the name is staged because it gets a new pointer in every step.
 * zcopy_io_placement says what holds. It blocks as a new binding does. */
ZCOPY_CHECKED_API zcopy_status zcopy_io_set_placement(zcopy_io* io, const char* name,
                                                      zcopy_placement placement);

#endif
