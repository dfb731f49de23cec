/* The ways in which memory can reach a device. docs/drivers.md says which drivers have each.
 *
 * Threads: any thread may call these.
 */
#ifndef ZCOPY_ROUTE_H
#define ZCOPY_ROUTE_H

#include <zcopy/workspace.h>

/* What a buffer is for. It steers the choice of route, and never changes the bytes.
 *
 * ZCOPY_USE_STREAMED and ZCOPY_USE_READ_BACK promise that kernels go through the bytes once in each
 * run and in order, with neighbouring work-items on neighbouring bytes. A discrete GPU then uses
 * host memory across the bus, which saves up to a third of a step. If the promise is false, as for
 * the input of a convolution or the output of a transpose, the step can take 30 times as long. */
typedef ZCOPY_ENUM(zcopy_use){
    ZCOPY_USE_GENERAL = 0,   /* No promise: kernels may use any byte, any number of times. */
    ZCOPY_USE_STREAMED = 1,  /* Kernels read or write each byte once, in order. */
    ZCOPY_USE_READ_BACK = 2, /* Kernels write each byte once, in order, and never read it. */
    /* The host fills it once, like weights. If it maps it often, each map can be a slow copy. */
    ZCOPY_USE_REUSED = 3,
    /* Only kernels use it, like an arena. A map by the host can be a slow copy. */
    ZCOPY_USE_INTERMEDIATE = 4,
} zcopy_use;

typedef ZCOPY_ENUM(zcopy_route){
    ZCOPY_ROUTE_AUTO = 0,              /* In options: let zcopy choose. Also an empty buffer's. */
    ZCOPY_ROUTE_USE_HOST_PTR = 1,      /* CL_MEM_USE_HOST_PTR. */
    ZCOPY_ROUTE_STAGED = 2,            /* A device buffer that zcopy copies to and from. */
    ZCOPY_ROUTE_ALLOC_HOST_PTR = 3,    /* CL_MEM_ALLOC_HOST_PTR. */
    ZCOPY_ROUTE_DEVICE = 4,            /* Plain device memory. */
    ZCOPY_ROUTE_SVM_COARSE = 5,        /* Coarse-grained SVM. No cl_mem. */
    ZCOPY_ROUTE_SVM_FINE = 6,          /* Fine-grained SVM. No cl_mem. */
    ZCOPY_ROUTE_SVM_BUFFER = 7,        /* A cl_mem over fine-grained SVM. */
    ZCOPY_ROUTE_SVM_SYSTEM = 8,        /* System SVM over any host memory. No cl_mem. */
    ZCOPY_ROUTE_INTEL_USM = 9,         /* A host allocation of Intel's USM. No cl_mem. */
    ZCOPY_ROUTE_INTEL_FORCE_HOST = 10, /* cl_intel_mem_force_host_memory. */
    ZCOPY_ROUTE_NV_HOST = 11,          /* A host-resident buffer of cl_nv_create_buffer. */
    ZCOPY_ROUTE_ARM_IMPORT = 12,       /* cl_arm_import_memory. */
    ZCOPY_ROUTE_KHR_DMA_BUF = 13,      /* cl_khr_external_memory_dma_buf. */
    ZCOPY_ROUTE_QCOM_HOST_PTR = 14,    /* Qualcomm's extended host pointers. */
    ZCOPY_ROUTE_ADOPTED = 15,          /* A cl_mem that was made elsewhere. It cannot be forced. */
    ZCOPY_ROUTE_KHR_HARDWARE_BUFFER = 16, /* cl_khr_external_memory_android_hardware_buffer. */
    ZCOPY_ROUTE_KHR_OPAQUE_FD = 17,       /* cl_khr_external_memory_opaque_fd. */
    ZCOPY_ROUTE_CUDA_HOST = 18, /* The same, for a block of zcopy_host_allocate that is CUDA's. */
} zcopy_route;

/* Static text, for any thread: "streamed", "svm-fine". Routes are numbered without gaps, and the
 * first number past the last gives "unknown". */
ZCOPY_API const char* zcopy_use_name(zcopy_use use);
ZCOPY_API const char* zcopy_route_name(zcopy_route route);

/* Non-zero if the workspace's device offers the route for at least one kind of memory. */
ZCOPY_API int zcopy_workspace_has_route(const zcopy_workspace* workspace, zcopy_route route);

#endif
