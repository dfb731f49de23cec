/* Buffers named by an address, for runtimes whose allocator interface passes only void*.
 *
 * Threads: any thread may call these.
 */
#ifndef ZCOPY_POINTER_H
#define ZCOPY_POINTER_H

#include <zcopy/buffer.h>

/* Allocates a read-write buffer, and gives an address range that stands for it until it is freed or
 * the workspace is released. If the buffer has a zcopy_buffer_host_pointer, that is the address;
 * otherwise the range is only reserved, and touching it crashes. Zero bytes count as one. */
ZCOPY_CHECKED_API zcopy_status zcopy_pointer_allocate(zcopy_workspace* workspace, size_t bytes,
                                                      const zcopy_buffer_options* options,
                                                      void** out_ptr);

/* Finds the buffer and the byte offset for any address inside an allocation. `out_offset` may be
 * null. The buffer is borrowed: zcopy_buffer_release and zcopy_buffer_set_backing refuse it. */
ZCOPY_CHECKED_API zcopy_status zcopy_pointer_lookup(const zcopy_workspace* workspace,
                                                    const void* ptr, zcopy_buffer** out_buffer,
                                                    size_t* out_offset);

/* Frees an allocation by its first address, like zcopy_buffer_release. Null is harmless. Any other
 * pointer, a second free, or another workspace is ZCOPY_ERROR_WRONG_OWNER, and frees nothing. */
ZCOPY_CHECKED_API zcopy_status zcopy_pointer_free(zcopy_workspace* workspace, void* ptr);

#endif
