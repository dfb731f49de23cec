/* Statuses, errors and the enumerations that the whole API shares.
 *
 * These rules hold for every function unless its comment says otherwise:
 * - It does not block, copies no data, and keeps no pointer that it was given.
 * - A zcopy handle that it makes is yours to release. The handles that you pass remain yours.
 * - The top of its header says which threads may call it. Any thread may call those in this one.
 * - If it makes or binds a buffer or begins a run, it may block once to measure the driver.
 * - A call that is refused changes nothing. After any failure its handle and pointer results are
 *   null, and its objects are still usable.
 * - An options pointer may be null. Zero in an options field selects the default.
 * - A returned cl_event is yours to release, and its queue has been flushed. Pass null for a
 *   returned event that you do not need.
 * - Releasing null is harmless, and objects may be released in any order.
 */
#ifndef ZCOPY_BASE_H
#define ZCOPY_BASE_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>
#include <stddef.h>
#include <stdint.h>

#define ZCOPY_VERSION_MAJOR 0
#define ZCOPY_VERSION_MINOR 3
#define ZCOPY_VERSION_PATCH 0

#if !defined(_WIN32)
#define ZCOPY_EXPORT __attribute__((visibility("default")))
#elif defined(ZCOPY_BUILDING_DLL)
#define ZCOPY_EXPORT __declspec(dllexport)
#else
#define ZCOPY_EXPORT
#endif

/* Makes the compiler warn when a status is ignored. Define it as nothing to turn that off. */
#ifndef ZCOPY_MUST_CHECK
#if defined(__cplusplus) && __cplusplus >= 201703L
#define ZCOPY_MUST_CHECK [[nodiscard]]
#elif defined(__GNUC__) || defined(__clang__)
#define ZCOPY_MUST_CHECK __attribute__((warn_unused_result))
#else
#define ZCOPY_MUST_CHECK
#endif
#endif

/* ZCOPY_API starts a function of the library. ZCOPY_CHECKED_API starts one that returns a status
 * which you should look at. */
#ifdef __cplusplus
#define ZCOPY_API extern "C" ZCOPY_EXPORT
#define ZCOPY_CHECKED_API extern "C" ZCOPY_MUST_CHECK ZCOPY_EXPORT
#define ZCOPY_ENUM(name) enum name : unsigned
#else
#define ZCOPY_API extern ZCOPY_EXPORT
#define ZCOPY_CHECKED_API ZCOPY_MUST_CHECK ZCOPY_API
#define ZCOPY_ENUM(name) enum name
#endif

typedef ZCOPY_ENUM(zcopy_status){
    ZCOPY_OK = 0,
    ZCOPY_ERROR_INVALID_ARGUMENT = 1, /* A value makes no sense for this call. */
    ZCOPY_ERROR_NULL_POINTER = 2,     /* A required pointer or handle is null. */
    ZCOPY_ERROR_TOO_LARGE = 3,        /* A size is past the device's limit. */
    ZCOPY_ERROR_OUT_OF_RANGE = 4,     /* An offset and size reach outside a buffer. */
    ZCOPY_ERROR_UNKNOWN_NAME = 5,     /* Nothing is bound under that name. */
    ZCOPY_ERROR_NOT_MAPPED = 6,       /* An unmap has no map. */
    ZCOPY_ERROR_MAPPED = 7,           /* An open map forbids the call. */
    ZCOPY_ERROR_IN_RUN = 8,           /* A run that has begun forbids the call. */
    ZCOPY_ERROR_NOT_IN_RUN = 9,       /* The call belongs between begin and end. */
    ZCOPY_ERROR_COMMAND_FAILED = 10,  /* A kernel or another enqueued command failed. */
    ZCOPY_ERROR_NO_DEVICE = 11,       /* OpenCL is not installed, or no device matches. */
    ZCOPY_ERROR_OVERLAP = 12,         /* Some of the bytes are already wrapped or bound. */
    ZCOPY_ERROR_NOT_IN_PLACE = 13,    /* require_in_place is set, and the bytes would be copied. */
    ZCOPY_ERROR_OUT_OF_MEMORY = 14,   /* The host, the device or a pool has no memory left. */
    ZCOPY_ERROR_UNSUPPORTED = 15,     /* This device or this version of zcopy cannot do it. */
    ZCOPY_ERROR_RELEASED = 16,        /* The buffer behind a binding or a view is gone. */
    ZCOPY_ERROR_WRONG_OWNER = 17,     /* The object or pointer belongs elsewhere. */
    ZCOPY_ERROR_FORKED = 18,          /* OpenCL was already in use when the process forked. */
    ZCOPY_ERROR_OPENCL = 19,          /* The driver refused a call. */
    ZCOPY_ERROR_INTERNAL = 20,        /* A bug in zcopy. */
    ZCOPY_ERROR_FILE = 21,            /* A file or a descriptor cannot be opened or mapped. */
} zcopy_status;

/* What one side, the host or the device, does with a buffer's bytes. */
typedef ZCOPY_ENUM(zcopy_access){
    ZCOPY_READ = 1,       /* Only reads. */
    ZCOPY_WRITE = 2,      /* Only writes. Bytes that it does not write keep their values. */
    ZCOPY_READ_WRITE = 3, /* Reads and writes. */
    ZCOPY_OVERWRITE = 4,  /* Only writes. Bytes that it does not write become undefined. */
} zcopy_access;

/* Where a buffer's bytes are while kernels use them. Only ZCOPY_IN_PLACE is zero-copy. */
typedef ZCOPY_ENUM(zcopy_placement){
    ZCOPY_IN_PLACE = 1,    /* Kernels use the host's very bytes. */
    ZCOPY_MIRRORED = 2,    /* The driver keeps a device copy of the host's memory. */
    ZCOPY_STAGED = 3,      /* zcopy copies between the host's memory and a device buffer. */
    ZCOPY_DEVICE_ONLY = 4, /* There is no host memory behind the buffer. */
} zcopy_placement;

/* The cause and the fix of this thread's last failure, or "". The text belongs to zcopy and lasts
 * until this thread's next failure. */
ZCOPY_API const char* zcopy_last_error(void);

/* The OpenCL code behind this thread's last failure, or CL_SUCCESS if the driver had no part. */
ZCOPY_API cl_int zcopy_last_opencl_error(void);

/* For adapters and callbacks: makes a copy of `message` this thread's last error, and returns
 * `status`. */
ZCOPY_API zcopy_status zcopy_fail(zcopy_status status, const char* message);

/* Gets a failure that zcopy had no caller to report to, such as one during a clean-up or on a
 * thread of its own. `message` says what zcopy was doing and why that failed, and lasts for the
 * call. It runs on any thread, one call at a time, and must not call OpenCL or zcopy. */
typedef void (*zcopy_log_callback)(zcopy_status status, const char* message, void* user_data);

/* Sets the callback for the whole process, or with null removes it. It blocks until a call of the
 * old one has returned. */
ZCOPY_API void zcopy_set_log_callback(zcopy_log_callback callback, void* user_data);

/* Static text, for any thread: "0.3.0", "ZCOPY_ERROR_OVERLAP", "read-write", "in place" and
 * "CL_INVALID_VALUE". A value that has no name gives "unknown". */
ZCOPY_API const char* zcopy_version(void);
ZCOPY_API const char* zcopy_status_name(zcopy_status status);
ZCOPY_API const char* zcopy_access_name(zcopy_access access);
ZCOPY_API const char* zcopy_placement_name(zcopy_placement placement);
ZCOPY_API const char* zcopy_opencl_error_name(cl_int code);

#endif
