/* A workspace: one OpenCL device, context and queue, and what zcopy has measured about them.
 *
 * Threads: any number of threads may use one workspace at once. Its release must be the last call
 * on the handle; the buffers and other objects made from it live on.
 */
#ifndef ZCOPY_WORKSPACE_H
#define ZCOPY_WORKSPACE_H

#include <zcopy/base.h>

typedef struct zcopy_workspace zcopy_workspace;

typedef struct zcopy_workspace_options {
  size_t struct_size;
  /* Create only: a selector, as for zcopy_device_select. */
  const char* device;
  /* Create only: the device itself, which may be a sub-device. It overrides `device`. */
  cl_device_id device_id;
  /* Create only: properties of the new queue, such as CL_QUEUE_PROFILING_ENABLE. */
  cl_command_queue_properties queue_properties;
  /* The alignment in bytes that your kernels need, a power of two: 16 for float4. Memory that has
   * less is never used in place. The default is the device's base alignment, up to 128. */
  size_t kernel_alignment;
  /* Non-zero: fail with ZCOPY_ERROR_NOT_IN_PLACE where bytes would be copied. */
  int require_in_place;
  /* Non-zero: stage all memory. ZCOPY_FORCE_STAGING=1 in the environment does the same. */
  int force_staging;
  /* The most host memory that zcopy may pin for staging. The default is 64 MiB. */
  size_t pinned_budget;
  /* Switches workarounds for drivers on or off, as in "+nested-sub-buffers,-free-self-copy". These
   * apply after those in $ZCOPY_QUIRKS. zcopy_query_quirk lists the names. */
  const char* quirks;
  /* The most threads that share one large copy in host memory, the caller's included, so 1 starts
   * none. The default is $ZCOPY_COPY_THREADS, or else one for each core, up to eight. */
  size_t copy_threads;
  /* Non-zero if a buffer's cl_mem may be retained past its release, as by a garbage-collected
   * language. What zcopy allocated or mapped for it then stays until the driver has destroyed the
   * cl_mem. For your own memory that is up to you. */
  int retains_handles;
} zcopy_workspace_options;

#define ZCOPY_WORKSPACE_OPTIONS_INIT \
  { sizeof(zcopy_workspace_options), NULL, NULL, 0, 0, 0, 0, 0, NULL, 0, 0 }

/* Totals since the workspace was made. Hand-overs in place move nothing and add no bytes. */
typedef struct zcopy_counters {
  size_t struct_size;
  uint64_t bytes_copied;     /* Copied by zcopy's own choice or on request: staging and copies. */
  uint64_t bytes_uploaded;   /* Handed to the driver to move from the host to the device. */
  uint64_t bytes_downloaded; /* Handed to the driver to move from the device to the host. */
  uint64_t maps;             /* Maps that the caller opened. */
  uint64_t unmaps;           /* Maps that were closed, by the caller or by a release. */
  uint64_t waits;            /* Times that zcopy blocked on the driver. */
  uint64_t bytes_pinned;     /* Held for staging, within the budget. */
  uint64_t
      pinning_fallbacks; /* Times that a pinned block could not be had, and a slower way served. */
} zcopy_counters;

#define ZCOPY_COUNTERS_INIT \
  { sizeof(zcopy_counters), 0, 0, 0, 0, 0, 0, 0, 0 }

/* Something that a driver does beside or against the specification, and that zcopy allows for. */
typedef struct zcopy_quirk {
  size_t struct_size;
  const char* name;   /* Static text, or null past the last quirk. */
  const char* reason; /* Static text: what the driver does, and what zcopy does about it. */
  int in_force;
} zcopy_quirk;

#define ZCOPY_QUIRK_INIT \
  { sizeof(zcopy_quirk), NULL, NULL, 0 }

/* Counts the devices of every platform, and stores up to `capacity` of them. A device's position
 * is its index for a selector. Any thread may call it. */
ZCOPY_CHECKED_API zcopy_status zcopy_device_list(size_t capacity, cl_device_id* out_devices,
                                                 size_t* out_count);

/* Finds a device by index ("1"), type ("gpu", "cpu", "accelerator"), or a part of its name or its
 * platform's name, in any case. Null or "" means $ZCOPY_DEVICE or, without it, the first GPU or
 * else the first device. Any thread may call it. */
ZCOPY_CHECKED_API zcopy_status zcopy_device_select(const char* selector, cl_device_id* out_device);

/* Makes a workspace with a context and a queue of its own. */
ZCOPY_CHECKED_API zcopy_status zcopy_workspace_create(const zcopy_workspace_options* options,
                                                      zcopy_workspace** out_workspace);

/* Makes a workspace on your queue, in-order or not. It retains the queue and the context; your
 * references remain yours. */
ZCOPY_CHECKED_API zcopy_status zcopy_workspace_adopt(cl_command_queue queue,
                                                     const zcopy_workspace_options* options,
                                                     zcopy_workspace** out_workspace);

/* Borrowed handles and text, which last until the workspace is released. Null gives null. */
ZCOPY_API cl_context zcopy_workspace_context(const zcopy_workspace* workspace);
ZCOPY_API cl_device_id zcopy_workspace_device(const zcopy_workspace* workspace);
ZCOPY_API cl_command_queue zcopy_workspace_queue(const zcopy_workspace* workspace);
ZCOPY_API const char* zcopy_workspace_device_name(const zcopy_workspace* workspace);

/* Fills in a struct that you initialised with ZCOPY_COUNTERS_INIT. */
ZCOPY_CHECKED_API zcopy_status zcopy_workspace_counters(const zcopy_workspace* workspace,
                                                        zcopy_counters* out_counters);

/* Describes the quirks that zcopy knows, counting from 0, and says whether each applies to this
 * workspace. Initialise the struct with ZCOPY_QUIRK_INIT. */
ZCOPY_CHECKED_API zcopy_status zcopy_query_quirk(const zcopy_workspace* workspace, size_t index,
                                                 zcopy_quirk* out_quirk);

/* Drops the handle, and frees what is left of its allocations by pointer. Otherwise it does not
 * wait for the queue. */
ZCOPY_API void zcopy_workspace_release(zcopy_workspace* workspace);

#endif
