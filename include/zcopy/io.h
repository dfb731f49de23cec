/* Named inputs and outputs of a run, with no maps.
 *
 * Outside a run the bound memory is yours to read and write. zcopy_io_begin gives it to the device,
 * you enqueue kernels on the workspace's queue, and zcopy_io_end gives it back.
 *
 * Threads: one thread at a time may use a zcopy_io. Any number of them may share a workspace.
 */
#ifndef ZCOPY_IO_H
#define ZCOPY_IO_H

#include <zcopy/buffer.h>

typedef struct zcopy_io zcopy_io;

/* Makes an io with no names bound. */
ZCOPY_CHECKED_API zcopy_status zcopy_io_create(zcopy_workspace* workspace, zcopy_io** out_io);

/* Binds your memory, which must stay allocated until the binding is replaced or the io released.
 * The name is copied. Setting a name again blocks until a run in flight has ended, and replaces the
 * binding; a failure keeps the old one. A name keeps its direction. A pointer to the start of a
 * buffer binds that buffer, or the oldest of several that hold the bytes.
 *
 * An input is never written. A run overwrites an output: its old bytes do not reach the device, so
 * kernels may read only what they have written, and bytes that they leave unwritten become
 * undefined. An inout is both, for an array that kernels update, as in y[i] += x[i]. */
ZCOPY_CHECKED_API zcopy_status zcopy_set_input(zcopy_io* io, const char* name, const void* ptr,
                                               size_t bytes);
ZCOPY_CHECKED_API zcopy_status zcopy_set_output(zcopy_io* io, const char* name, void* ptr,
                                                size_t bytes);
ZCOPY_CHECKED_API zcopy_status zcopy_set_inout(zcopy_io* io, const char* name, void* ptr,
                                               size_t bytes);

/* The same for rows with other bytes between them, such as a crop. zcopy never writes those bytes.
 * `direction` is ZCOPY_READ for an input, ZCOPY_OVERWRITE for an output, or ZCOPY_READ_WRITE. The
 * cl_mem starts at `ptr`, and has the same pitch. Unless the workspace states a kernel_alignment,
 * kernels may assume only the alignment that `ptr` has. Rows of one array may lie side by side,
 * in one io or in several that run at once; such outputs may be staged. */
ZCOPY_CHECKED_API zcopy_status zcopy_set_rows(zcopy_io* io, const char* name,
                                              zcopy_access direction, const void* ptr,
                                              size_t row_bytes, size_t rows, size_t row_pitch);

/* Promises that the memory stays allocated, with the same pages, until it is unregistered. An io
 * then keeps the cl_mem of each pointer into it after the name has been set to another, so that
 * binding the same pointer and size again costs only a lookup. The promise holds for every
 * workspace, and ranges may overlap. Make no cl_mem of your own over the memory meanwhile. Any
 * thread may call these. */
ZCOPY_CHECKED_API zcopy_status zcopy_host_register(const void* ptr, size_t bytes);

/* Ends the promise that had this pointer and size. It blocks until what was kept is gone. The
 * memory may then be freed, unless it is still bound or wrapped. */
ZCOPY_CHECKED_API zcopy_status zcopy_host_unregister(const void* ptr, size_t bytes);

/* Binds a buffer of the same context, of which only the first `used_bytes` move in a run. The
 * buffer stays yours. From now on it is the host's between runs, even after the binding is
 * replaced, until zcopy_buffer_unbind. So its first binding may block and download like a map.
 * If kernels only read it, that binding waits for every queue on which they may have been launched.
 */
ZCOPY_CHECKED_API zcopy_status zcopy_set_input_buffer(zcopy_io* io, const char* name,
                                                      zcopy_buffer* buffer, size_t used_bytes);
ZCOPY_CHECKED_API zcopy_status zcopy_set_output_buffer(zcopy_io* io, const char* name,
                                                       zcopy_buffer* buffer, size_t used_bytes);
ZCOPY_CHECKED_API zcopy_status zcopy_set_inout_buffer(zcopy_io* io, const char* name,
                                                      zcopy_buffer* buffer, size_t used_bytes);

/* The same for a range at any byte offset, such as a tensor in an arena. Only the range moves in a
 * run. `direction` is as for zcopy_set_rows. The name's handles are the buffer's own, so give
 * kernels the offset. */
ZCOPY_CHECKED_API zcopy_status zcopy_set_range(zcopy_io* io, const char* name,
                                               zcopy_access direction, zcopy_buffer* buffer,
                                               size_t offset, size_t bytes);

/* Makes a buffer that has been bound an ordinary one again, with its parent and views: it is the
 * device's except while it is mapped. Work enqueued afterwards on its queue sees the host's bytes.
 * It must not be mapped or in a run. If a name still refers to it, that io's next run binds it
 * again. For a buffer that is not bound this does nothing. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_unbind(zcopy_buffer* buffer);

/* Removes a binding, blocking as a replacement does. */
ZCOPY_CHECKED_API zcopy_status zcopy_io_unbind(zcopy_io* io, const char* name);

/* Gives all bound memory to the device, and enqueues the upload of inputs that are not in place.
 * The run comes after any run in flight that uses the same bytes. With unchanged bindings it does
 * not block, unless it stages memory or such a run is in another context. After a failure no run
 * has begun.
 *
 * This publishes the host's writes without taking the bytes away from its readers: the host may go
 * on reading memory that it gave and that kernels can only read, as a decoder reads a frame. */
ZCOPY_CHECKED_API zcopy_status zcopy_io_begin(zcopy_io* io);

/* The same for inputs that are ready only after `wait_events`, such as a fence's. If one fails, so
 * does the run's end. It blocks for them only where the host must act afterwards: for an input
 * that is not in place, and for a dma-buf that zcopy has mapped. Making a pointer's cl_mem may read
 * its bytes before the events; kernels never see those. */
ZCOPY_CHECKED_API zcopy_status zcopy_io_begin_after(zcopy_io* io, cl_uint wait_count,
                                                    const cl_event* wait_events);

/* Inside a run, gives a name's handle for kernels. It is borrowed until the end of the run, and is
 * null where zcopy_buffer_mem is, as for an empty array. A pointer may get another handle in any
 * run. A bound buffer's is its zcopy_buffer_mem, so a command buffer may record that, unless the
 * buffer is a staged image view. Only a change of backing or of context replaces it.
 */
ZCOPY_CHECKED_API zcopy_status zcopy_io_mem(const zcopy_io* io, const char* name, cl_mem* out_mem);

/* Inside a run, sets a name's memory as a kernel's argument, like zcopy_buffer_set_kernel_arg. */
ZCOPY_CHECKED_API zcopy_status zcopy_io_set_kernel_arg(const zcopy_io* io, const char* name,
                                                       cl_kernel kernel, cl_uint index);

/* Inside a run, gives a name's memory as a buffer, for copies and for code that takes buffers. It
 * is borrowed until the end of the run, so it cannot be released, viewed, bound, mapped or moved.
 * Copies need a plain cl_mem and must stay in its context. It stays on the run's queue: if kernels
 * on another stream use it, end the run after a token of that stream. */
ZCOPY_CHECKED_API zcopy_status zcopy_io_buffer(zcopy_io* io, const char* name,
                                               zcopy_buffer** out_buffer);

/* Says how a name's memory reaches the device, inside a run or outside. Either result may be null.
 * The reason lasts until the io's bindings change or its next run begins. It may block as a wrap
 * does. */
ZCOPY_CHECKED_API zcopy_status zcopy_io_placement(zcopy_io* io, const char* name,
                                                  zcopy_placement* out_placement,
                                                  const char** out_reason);

/* Ends the run: blocks once, and returns with every output current. The run is over even if this
 * fails; pure inputs are then whole and outputs undefined. */
ZCOPY_CHECKED_API zcopy_status zcopy_io_end(zcopy_io* io);

/* The same, also after `wait_events`, which may come from other queues. If one of them failed, the
 * result is ZCOPY_ERROR_COMMAND_FAILED. OpenCL reports a kernel's failure for certain only through
 * its event, so pass the events of kernels that may fail. */
ZCOPY_CHECKED_API zcopy_status zcopy_io_end_after(zcopy_io* io, cl_uint wait_count,
                                                  const cl_event* wait_events);

/* The same without blocking, unless a dma-buf that zcopy has mapped is written. The memory is yours
 * again once you have waited for `out_event`, or called zcopy_io_wait. The next run may begin
 * before that. */
ZCOPY_CHECKED_API zcopy_status zcopy_io_end_async(zcopy_io* io, cl_uint wait_count,
                                                  const cl_event* wait_events, cl_event* out_event);

/* Blocks until the run that zcopy_io_end_async left in flight has ended, and reports its failure.
 * With no such run it returns at once. */
ZCOPY_CHECKED_API zcopy_status zcopy_io_wait(zcopy_io* io);

/* Ends an open run and blocks until the bound memory may be freed. Bound buffers live on. For
 * the io of a ring's slot it does nothing. */
ZCOPY_API void zcopy_io_release(zcopy_io* io);

#endif
