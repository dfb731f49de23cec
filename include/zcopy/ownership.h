/* Asking who owns a buffer's bytes now, and why a call on it would be refused.
 *
 * These queries change nothing and never block. They are meant for debugging and for assertions.
 *
 * Threads: any thread may call these. Another thread's call may outdate the answer at once.
 */
#ifndef ZCOPY_OWNERSHIP_H
#define ZCOPY_OWNERSHIP_H

#include <zcopy/buffer.h>

typedef ZCOPY_ENUM(zcopy_owner){
    ZCOPY_OWNER_NONE = 0,   /* A view whose parent has gone. */
    ZCOPY_OWNER_DEVICE = 1, /* Kernels may use it: it is unmapped and unbound, or in a run. */
    ZCOPY_OWNER_HOST = 2,   /* It is mapped, or it is bound and not in a run. */
} zcopy_owner;

typedef struct zcopy_ownership {
  size_t struct_size;
  zcopy_owner owner;
  int is_bound;
  /* How many handles on this memory have a map open, views included. Nested maps count once. */
  size_t open_maps;
  /* How many runs have begun with this memory and not ended. */
  size_t open_runs;
} zcopy_ownership;

#define ZCOPY_OWNERSHIP_INIT \
  { sizeof(zcopy_ownership), ZCOPY_OWNER_NONE, 0, 0, 0 }

/* Something that you might do next with the whole of a buffer. */
typedef ZCOPY_ENUM(zcopy_action){
    ZCOPY_ACTION_MAP_READ = 1,     /* zcopy_buffer_map with ZCOPY_READ. */
    ZCOPY_ACTION_MAP_WRITE = 2,    /* zcopy_buffer_map with ZCOPY_READ_WRITE. */
    ZCOPY_ACTION_UNMAP = 3,        /* zcopy_buffer_unmap. */
    ZCOPY_ACTION_KERNEL_READ = 4,  /* Launching a kernel that reads it. */
    ZCOPY_ACTION_KERNEL_WRITE = 5, /* Launching a kernel that writes it. */
    ZCOPY_ACTION_BIND = 6,         /* Binding it to a name of a zcopy_io. */
    ZCOPY_ACTION_UNBIND = 7,       /* zcopy_buffer_unbind. */
    ZCOPY_ACTION_RUN_READ = 8,     /* zcopy_io_begin, with it as an input. */
    ZCOPY_ACTION_RUN_WRITE = 9,    /* zcopy_io_begin, with it as an output. */
    ZCOPY_ACTION_COPY_FROM = 10,   /* zcopy_copy, with it as the source. */
    ZCOPY_ACTION_COPY_TO = 11,     /* zcopy_copy, with it as the target. */
    ZCOPY_ACTION_MOVE = 12,        /* zcopy_buffer_move, within its context. */
} zcopy_action;

/* Static text: "none", "device" or "host". */
ZCOPY_API const char* zcopy_owner_name(zcopy_owner owner);

/* Fills in a struct that you initialised with ZCOPY_OWNERSHIP_INIT. The host may own bytes that
 * an asynchronous call still uses, so wait for that call's event before you touch them. */
ZCOPY_CHECKED_API zcopy_status zcopy_query_ownership(const zcopy_buffer* buffer,
                                                     zcopy_ownership* out_ownership);

/* Gives the status with which the action would be refused now, or ZCOPY_OK if it is allowed.
 * `out_reason` may be null. It gets the cause and the fix, or "", and lasts until this thread's
 * next query. zcopy cannot stop a launch, so for a kernel a refusal means wrong results. */
ZCOPY_CHECKED_API zcopy_status zcopy_query_refusal(const zcopy_buffer* buffer, zcopy_action action,
                                                   zcopy_status* out_refusal,
                                                   const char** out_reason);

#endif
