/* Buffers over memory that comes from elsewhere: files, descriptors, cl_mem objects and images.
 *
 * Each function gives a zcopy_buffer, which maps, binds and releases like any other. Any thread may
 * call them. Like zcopy_buffer_wrap, they may block for a first measurement, and copy if staged.
 */
#ifndef ZCOPY_IMPORT_H
#define ZCOPY_IMPORT_H

#include <zcopy/buffer.h>

/* For zcopy_buffer_open_file: all bytes from the offset on. */
#define ZCOPY_REST_OF_FILE SIZE_MAX

/* Maps a range of a file, for kernels and the host to read. In place, it uses the page cache and no
 * private memory. The file must not change or shrink while the buffer lives. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_open_file(zcopy_workspace* workspace, const char* path,
                                                      uint64_t offset, size_t bytes,
                                                      const zcopy_buffer_options* options,
                                                      zcopy_buffer** out_buffer);

typedef ZCOPY_ENUM(zcopy_external_kind){
    ZCOPY_EXTERNAL_DMA_BUF = 0,
    ZCOPY_EXTERNAL_ION = 1,
    ZCOPY_EXTERNAL_HARDWARE_BUFFER = 2, /* Android's AHardwareBuffer. */
    /* What CUDA's cuMemExportToShareableHandle or Vulkan's vkGetMemoryFdKHR gives, on the same
     * device. zcopy cannot check its size. Wait for the exporter's work before a run. */
    ZCOPY_EXTERNAL_OPAQUE_FD = 3,
} zcopy_external_kind;

typedef struct zcopy_external_memory {
  size_t struct_size;
  zcopy_external_kind kind;
  int fd;                /* For every kind but a hardware buffer. */
  void* hardware_buffer; /* For a hardware buffer. */
  size_t bytes;          /* How many of its bytes to use, from the first. */
  int uncached;          /* Non-zero if it was allocated uncached. Only Qualcomm needs to know. */
} zcopy_external_memory;

#define ZCOPY_EXTERNAL_MEMORY_INIT \
  { sizeof(zcopy_external_memory), ZCOPY_EXTERNAL_DMA_BUF, -1, NULL, 0, 0 }

/* Imports another device's memory. You keep your descriptor or reference, and may close it at once.
 * If the driver has no extension for a descriptor, it is mapped and wrapped. Bind the buffer if its
 * producer goes on writing: between runs the memory is then the producer's too. A read-only import
 * by a khr- route blocks for the queue's earlier work. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_import(zcopy_workspace* workspace,
                                                   const zcopy_external_memory* memory,
                                                   zcopy_access device_access,
                                                   const zcopy_buffer_options* options,
                                                   zcopy_buffer** out_buffer);

/* Makes a buffer of your own cl_mem, which must be an unmapped buffer of the workspace's context.
 * It is retained until the release; your reference remains yours. Its flags give the device access.
 * One in host memory must have no CL_MEM_HOST_ flag. Of the options, only require_in_place and the
 * release callback apply. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_adopt(zcopy_workspace* workspace, cl_mem mem,
                                                  const zcopy_buffer_options* options,
                                                  zcopy_buffer** out_buffer);

/* Gives a buffer your memory as its new backing, as if it had been wrapped, with the same device
 * access. The old backing is released as by zcopy_buffer_release, which may block; its bytes are
 * not carried over. The cl_mem changes, views are detached, and bindings follow the buffer. The
 * buffer must not be mapped, in a run, or in use by another thread. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_set_backing(zcopy_buffer* buffer, void* ptr,
                                                        size_t bytes,
                                                        const zcopy_buffer_options* options);

typedef struct zcopy_image_layout {
  size_t struct_size;
  cl_image_format format;
  size_t width;     /* In pixels. */
  size_t height;    /* In rows. */
  size_t row_pitch; /* In bytes. Zero means that rows have no padding. */
  /* Non-zero if the last row has its padding too, in no other buffer. OpenCL needs that to work in
   * place, and a crop may lack it. */
  int last_row_is_padded;
} zcopy_image_layout;

#define ZCOPY_IMAGE_LAYOUT_INIT \
  { sizeof(zcopy_image_layout), {CL_RGBA, CL_FLOAT}, 0, 0, 0, 0 }

/* Wraps your memory as a buffer whose cl_mem is a 2D image. Its size runs from the first pixel to
 * the last, and zcopy never touches the padding between rows. Ranges of it must be whole rows, and
 * it has no views. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_wrap_image(zcopy_workspace* workspace, void* ptr,
                                                       const zcopy_image_layout* layout,
                                                       zcopy_access device_access,
                                                       const zcopy_buffer_options* options,
                                                       zcopy_buffer** out_buffer);

#endif
