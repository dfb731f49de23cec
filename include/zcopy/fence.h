/* Between OpenCL's events and the sync files with which Linux and Android say that a device is
 * done.
 *
 * Threads: any thread may call these. On Windows they give ZCOPY_ERROR_UNSUPPORTED.
 */
#ifndef ZCOPY_FENCE_H
#define ZCOPY_FENCE_H

#include <zcopy/workspace.h>

/* Gives an event that completes when the fence signals, for zcopy_io_begin_after or any wait list.
 * You keep your descriptor, and may close it at once. -1 means a fence that has signalled.
 *
 * With cl_khr_external_semaphore_sync_fd the driver waits. Otherwise one thread of zcopy's sleeps
 * for all fences, and fails the event of one that signals an error. That thread takes whatever
 * poll() can wait to read: an eventfd, or a dma-buf, which stands for its writers.
 *
 * If you release the event, the thread gives the fence up once it is 10 seconds old or 64 newer
 * ones are pending, and the work that zcopy's queues had then has ended. The event then fails, so
 * keep it while a command on a queue that zcopy does not know may still wait for it. */
ZCOPY_CHECKED_API zcopy_status zcopy_fence_import(zcopy_workspace* workspace, int fd,
                                                  cl_event* out_event);

/* Gives a descriptor, yours to close, that poll() finds readable once the event has ended.
 *
 * `out_is_sync_file` may be null. It gets non-zero if the driver made a real sync file, which other
 * devices can wait for. Otherwise the descriptor is an eventfd, which only a program can. */
ZCOPY_CHECKED_API zcopy_status zcopy_fence_export(zcopy_workspace* workspace, cl_event event,
                                                  int* out_fd, int* out_is_sync_file);

#endif
