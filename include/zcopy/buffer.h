/* A buffer: bytes that belong to the host or to the device at any moment.
 *
 * A buffer is the device's, except between a map and its unmap. While it is bound to a zcopy_io it
 * is the host's, except during a run. Its queue is its workspace's, or the last
 * stream's that took it.
 *
 * Threads: any number of threads may use one buffer at once, and its maps are counted across them.
 * Its release must be the last call on the handle. Buffers over different memory share only locks
 * that are never held across a wait, so one that blocks does not hold up another.
 */
#ifndef ZCOPY_BUFFER_H
#define ZCOPY_BUFFER_H

#include <zcopy/route.h>

typedef struct zcopy_buffer zcopy_buffer;

/* Runs once, perhaps on another thread. It may free memory; it must not call OpenCL or zcopy,
 * except for zcopy_host_free. */
typedef void (*zcopy_release_callback)(void* user_data);

typedef struct zcopy_buffer_options {
  size_t struct_size;
  /* Non-zero values of these three override the workspace's. */
  size_t kernel_alignment;
  int require_in_place;
  int force_staging;
  /* If set, zcopy_buffer_release returns at once, and this says when nothing uses the memory
   * through this buffer's cl_mem any more. It is not called if the buffer could not be made. */
  zcopy_release_callback release_callback;
  void* release_user_data;
  zcopy_use use;
  /* Forces a route, even over force_staging. If it cannot serve, the call fails and says why. */
  zcopy_route route;
  /* For new memory. If non-zero, zcopy_buffer_host_pointer gives an address on every device,
   * which stays the same until the release, even across a move. The buffer is then placed as memory
   * from zcopy_host_allocate would be, so a route that cannot take your memory is refused. */
  int fixed_address;
} zcopy_buffer_options;

#define ZCOPY_BUFFER_OPTIONS_INIT \
  { sizeof(zcopy_buffer_options), 0, 0, 0, NULL, NULL, ZCOPY_USE_GENERAL, ZCOPY_ROUTE_AUTO, 0 }

/* Allocates page-aligned host memory, padded to whole pages, which suits every driver that can
 * work in place. You own it; free it with zcopy_host_free. Any thread may call these.
 *
 * While a workspace on an NVIDIA GPU is open, a block of 512 KiB or more comes from CUDA, so that
 * it can be in place there if you ask or tune. Such a block is pinned, and fork() copies it. */
ZCOPY_CHECKED_API zcopy_status zcopy_host_allocate(size_t bytes, void** out_ptr);
ZCOPY_API void zcopy_host_free(void* ptr);

/* Says what placement zcopy_buffer_wrap would give, without touching the memory. `out_reason` may
 * be null; its text lasts until this thread's next query. Like a wrap, it blocks for a short
 * measurement the first time that it sees a class of pointer and size. */
ZCOPY_CHECKED_API zcopy_status zcopy_query_placement(zcopy_workspace* workspace, const void* ptr,
                                                     size_t bytes, zcopy_access device_access,
                                                     const zcopy_buffer_options* options,
                                                     zcopy_placement* out_placement,
                                                     const char** out_reason);

typedef ZCOPY_ENUM(zcopy_memory_kind){
    ZCOPY_MEMORY_ORDINARY = 0,  /* Private memory that you wrap, as from aligned_alloc. */
    ZCOPY_MEMORY_FILE = 1,      /* A file's pages, as from mmap or zcopy_buffer_open_file. */
    ZCOPY_MEMORY_SHARED = 2,    /* Shared memory that you wrap, as from shm_open or memfd_create. */
    ZCOPY_MEMORY_ALLOCATED = 3, /* What zcopy_buffer_allocate gives. */
} zcopy_memory_kind;

/* The same for memory that you do not have yet: whole pages of that kind. With ZCOPY_READ, a file's
 * pages count as mapped read-only. */
ZCOPY_CHECKED_API zcopy_status zcopy_query_placement_of_kind(
    zcopy_workspace* workspace, zcopy_memory_kind kind, zcopy_access device_access,
    const zcopy_buffer_options* options, zcopy_placement* out_placement, const char** out_reason);

/* Makes a buffer of your memory, whose present bytes are its first contents. The memory stays
 * yours and must outlive the buffer; touch it only while the buffer is the host's.
 *
 * `device_access` covers kernels and your own commands on the cl_mem. With ZCOPY_READ the memory
 * is never written, so it may be a read-only mapping, and every workspace of the context may use
 * the buffer at once. Zero bytes give an empty buffer. Unless the buffer is in place, its first
 * contents are copied.
 *
 * Buffers may overlap if all have ZCOPY_READ; any other overlap is ZCOPY_ERROR_OVERLAP. Those of
 * the very same bytes in one context share a cl_mem. Otherwise the later one can be in place only
 * if it lies in one MAP_SHARED mapping on Linux, and is staged if not. It is refused over
 * bytes that another has mapped for writing. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_wrap(zcopy_workspace* workspace, void* ptr,
                                                 size_t bytes, zcopy_access device_access,
                                                 const zcopy_buffer_options* options,
                                                 zcopy_buffer** out_buffer);

/* Makes a buffer that owns its memory, by the route that suits the use in its options.
 * Its first contents are undefined. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_allocate(zcopy_workspace* workspace, size_t bytes,
                                                     zcopy_access device_access,
                                                     const zcopy_buffer_options* options,
                                                     zcopy_buffer** out_buffer);

/* Makes a buffer of part of another, at any byte offset. Views may overlap, and are coherent with
 * their parent and each other. One launch may use a parent and its view, or overlapping views, only
 * to read. A map of one bans kernels on all, and binding one makes all the host's. Releasing a view
 * leaves the parent as it is; releasing the parent detaches its views. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_view(zcopy_buffer* parent, size_t offset, size_t bytes,
                                                 zcopy_buffer** out_view);

/* The handle for kernels, which starts at the buffer's first byte. It is borrowed, and lasts until
 * the release or a change of backing. It is null for an empty buffer, for a route that has none,
 * and for a view whose offset is not a multiple of the device's base alignment. It may have more
 * bytes than a pool's or a run's buffer. */
ZCOPY_API cl_mem zcopy_buffer_mem(const zcopy_buffer* buffer);

/* A borrowed handle, and the byte offset at which the buffer starts in it. This works for a view at
 * any offset. It fails for a route that has no cl_mem. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_mem_offset(const zcopy_buffer* buffer, cl_mem* out_mem,
                                                       size_t* out_offset);

/* Sets a buffer of any route as a kernel's argument. A view with no cl_mem of its own is refused,
 * unless its route uses pointers. One thread at a time may set a kernel's arguments. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_set_kernel_arg(const zcopy_buffer* buffer,
                                                           cl_kernel kernel, cl_uint index);

/* The address that every map returns, or null if there is no such fixed address. Use it only while
 * the buffer is the host's. */
ZCOPY_API void* zcopy_buffer_host_pointer(const zcopy_buffer* buffer);

/* Facts about a buffer; null gives zero or "". The reason lasts as long as the cl_mem. */
ZCOPY_API size_t zcopy_buffer_size(const zcopy_buffer* buffer);
ZCOPY_API zcopy_route zcopy_buffer_route(const zcopy_buffer* buffer);
ZCOPY_API zcopy_placement zcopy_buffer_placement(const zcopy_buffer* buffer);
ZCOPY_API const char* zcopy_buffer_placement_reason(const zcopy_buffer* buffer);

/* Hands the buffer to the host. It blocks until earlier work on its queue has ended,
 * and downloads what the placement and `host_access` call for: nothing for ZCOPY_OVERWRITE. For
 * wrapped memory the result is your own pointer.
 *
 * Maps are counted. A nested map may not widen the access or the range, and drops no bytes. Maps
 * through different handles may overlap if both only read, or if one lies inside a write map. That
 * write map then counts as open until both are closed. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_map(zcopy_buffer* buffer, zcopy_access host_access,
                                                void** out_ptr);

/* The same for a range; only those bytes move. The result points at byte `offset`. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_map_range(zcopy_buffer* buffer,
                                                      zcopy_access host_access, size_t offset,
                                                      size_t bytes, void** out_ptr);

/* The same without blocking, and also after `wait_events`. Use the pointer only once you have
 * waited for `out_event`, which is required. Unmap even if that event fails. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_map_async(zcopy_buffer* buffer,
                                                      zcopy_access host_access, size_t offset,
                                                      size_t bytes, cl_uint wait_count,
                                                      const cl_event* wait_events, void** out_ptr,
                                                      cl_event* out_event);

/* Closes one map. The last unmap hands the buffer back: work enqueued afterwards on its queue sees
 * the host's writes. It uploads the mapped range unless the map only read. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_unmap(zcopy_buffer* buffer);

/* The same after `wait_events`, with an event for other queues to wait on. On a GPU, a staged
 * buffer first waits for its zcopy_buffer_map_async: see the quirk eager-writes. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_unmap_async(zcopy_buffer* buffer, cl_uint wait_count,
                                                        const cl_event* wait_events,
                                                        cl_event* out_event);

/* For tensor formats that borrow their strides, as DLPack does: those of a dense row-major array of
 * that shape, in elements. They last until the buffer is released. Do not change them. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_dense_strides(const zcopy_buffer* buffer, size_t axes,
                                                          const int64_t* shape,
                                                          int64_t** out_strides);

/* Always releases the buffer, closing its maps and detaching its bindings; a failure means that
 * the write-back failed. If the device owned wrapped memory and could write it, the memory gets the
 * device's last results. It blocks on zcopy's own queues until the memory may be freed, unless the
 * buffer has a release callback. */
ZCOPY_API zcopy_status zcopy_buffer_release(zcopy_buffer* buffer);

#endif
