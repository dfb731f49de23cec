/* Lets a program tell `zcopy check` which bytes a launch may touch, and that something which looks
 * like a fault is meant. It can also tell `zcopy advise` what is no transfer of its own.
 *
 * This header needs no library. Look each function up by its name with
 * clGetExtensionFunctionAddressForPlatform; the result is null unless its tool is loaded.
 */
#ifndef ZCOPY_CHECK_H
#define ZCOPY_CHECK_H

#include <zcopy/base.h>

/* The kinds of finding, as bits. */
#define ZCOPY_CHECK_USE_WHILE_MAPPED 0x001U
#define ZCOPY_CHECK_WRITE_OUTSIDE_MAP 0x002U
#define ZCOPY_CHECK_WRITE_THROUGH_READ_MAP 0x004U
#define ZCOPY_CHECK_STALE_READ 0x008U
#define ZCOPY_CHECK_UNMAP_WITHOUT_MAP 0x010U
#define ZCOPY_CHECK_OVERLAPPING_WRITE_MAPS 0x020U
#define ZCOPY_CHECK_OVERLAPPING_BUFFERS 0x040U
#define ZCOPY_CHECK_MISALIGNED_POINTER 0x080U
#define ZCOPY_CHECK_WRITE_SOURCE_CHANGED 0x100U
#define ZCOPY_CHECK_OUT_OF_BOUNDS_WRITE 0x200U
#define ZCOPY_CHECK_FORBIDDEN_ACCESS 0x400U
#define ZCOPY_CHECK_UNINITIALIZED_READ 0x800U
#define ZCOPY_CHECK_RACE 0x1000U
#define ZCOPY_CHECK_EARLY_READ 0x2000U
#define ZCOPY_CHECK_UNMAPPED_ACCESS 0x4000U
#define ZCOPY_CHECK_FREED_IN_USE 0x8000U
#define ZCOPY_CHECK_KERNEL_CRASH 0x10000U
#define ZCOPY_CHECK_OUT_OF_BOUNDS_READ 0x20000U
#define ZCOPY_CHECK_RELEASED_ARGUMENT 0x40000U
#define ZCOPY_CHECK_HOST_OVERRUN 0x80000U
/* Every finding and note, for an object that exists only to find out what the driver does. */
#define ZCOPY_CHECK_ALL 0xffffffffU

#define ZCOPY_CHECK_IGNORE_NAME "clIgnoreFindingsZCOPY"

/* Stops those kinds being reported for the object and its sub-buffers. The object behaves as
 * before. Any thread may call it. For SVM or USM, give it any address within that as `mem`.
 *
 * ZCOPY_CHECK_OVERLAPPING_BUFFERS also says that the object is no longer used, so that a newer one
 * may have its host bytes. A command on the old one is then still reported. */
typedef void(CL_API_CALL* zcopy_check_ignore_function)(cl_mem mem, cl_uint kinds);

#define ZCOPY_CHECK_NAME_ARGUMENT_NAME "clNameArgumentZCOPY"

/* Says that launches may touch only `bytes` bytes of an argument, from `offset` bytes after the
 * pointer that the kernel gets. Findings show the name, which is copied and may be null. Call it
 * after setting the argument: it holds until that is set again. */
typedef void(CL_API_CALL* zcopy_check_name_argument_function)(cl_kernel kernel, cl_uint index,
                                                              const char* name, size_t offset,
                                                              size_t bytes);

#define ZCOPY_CHECK_MEASURING_NAME "clMeasuringZCOPY"

/* Tells the adviser that this thread begins or ends a measurement, such as a tuning. Its commands
 * are left out of the report, and so are objects that do not outlive it. The calls may nest. */
typedef void(CL_API_CALL* zcopy_check_measuring_function)(cl_bool begins);

#define ZCOPY_CHECK_IN_PLACE_NAME "clInPlaceZCOPY"

/* Tells the adviser that kernels use the host's very bytes, so that the object's maps move none.
 * Call it before the object's first use. */
typedef void(CL_API_CALL* zcopy_check_in_place_function)(cl_mem mem);

#endif
