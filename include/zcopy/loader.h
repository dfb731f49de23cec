/* Where zcopy gets OpenCL's functions. Most programs need none of this.
 *
 * The first call that needs a device takes them from the first of these: the library that
 * $ZCOPY_OPENCL_LIBRARY names, what the program has linked, a loader that is already in the
 * process, or the system's library by its usual names. If there is none, that call fails with
 * ZCOPY_ERROR_NO_DEVICE, and may be tried again. Once found, the functions never change.
 *
 * Threads: any thread may call these.
 */
#ifndef ZCOPY_LOADER_H
#define ZCOPY_LOADER_H

#include <zcopy/base.h>

/* Searches now, and says where the functions came from. `out_source` may be null; its text is
 * static. */
ZCOPY_CHECKED_API zcopy_status zcopy_load_opencl(const char** out_source);

/* Loads that library, by name or path, instead of searching. It fails if zcopy already uses other
 * functions. */
ZCOPY_CHECKED_API zcopy_status zcopy_use_opencl_library(const char* name);

/* Gives the address of the function of that name, such as "clCreateBuffer", or null. */
typedef void* (*zcopy_function_finder)(const char* name, void* user_data);

/* The same with the functions that your runtime has loaded. `find` is called only during this call,
 * and what it gives must stay valid. A function that it lacks disables what needs it; if zcopy
 * cannot work without that one, the error names it. */
ZCOPY_CHECKED_API zcopy_status zcopy_use_opencl_functions(zcopy_function_finder find,
                                                          void* user_data);

/* One of the core functions that zcopy has found, for your own calls. Null if there is no library,
 * or if it lacks the function. */
ZCOPY_API void* zcopy_opencl_function(const char* name);

#endif
