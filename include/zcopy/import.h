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

/* The same, for a file that you have open for reading. If you took the range from the file's
 * header, use this: by now the path may name another file. You keep your descriptor, and may close
 * it at once. On Windows it is one of the C runtime's. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_open_descriptor(zcopy_workspace* workspace, int fd,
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
 * by a khr- route blocks for the queue's earlier work.
 *
 * The import blocks until the dma-buf's own fences have signalled: its writers', and its readers'
 * too if kernels may write it. Each later hand-over to the device and each map comes after them as
 * well. Where the bytes pass through zcopy's mapping, that blocks even an asynchronous call.
 *
 * Two imports of one descriptor's memory can disagree unless both are in place, by another route
 * than khr-dma-buf. If they can and either is written, only one may be the device's at a time. So
 * bind the first before you import again. An import, a run, a map, a move or an unbind that would
 * break this is ZCOPY_ERROR_OVERLAP. One run may have both, unless both are outputs, and no other
 * run can join it. Bytes that it has written through one may be old or new in the other. Every use
 * of one comes after the other's run in flight. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_import(zcopy_workspace* workspace,
                                                   const zcopy_external_memory* memory,
                                                   zcopy_access device_access,
                                                   const zcopy_buffer_options* options,
                                                   zcopy_buffer** out_buffer);

/* Allocates memory that other devices and processes can use, and imports it. The kind is
 * ZCOPY_EXTERNAL_DMA_BUF or ZCOPY_EXTERNAL_HARDWARE_BUFFER. For a dma-buf, `heap` names a file in
 * /dev/dma_heap, and null means "system". It gets the padding that Qualcomm's driver needs. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_allocate_external(
    zcopy_workspace* workspace, zcopy_external_kind kind, const char* heap, size_t bytes,
    zcopy_access device_access, const zcopy_buffer_options* options, zcopy_buffer** out_buffer);

/* Describes the memory of such a buffer, or of an import, in a struct that you initialised with
 * ZCOPY_EXTERNAL_MEMORY_INIT. The descriptor is yours to close. A hardware buffer is borrowed until
 * the release. Bind the buffer, so that the other side may use the memory between runs. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_export(const zcopy_buffer* buffer,
                                                   zcopy_external_memory* out_memory);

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
 * buffer must not be mapped, in a run, or in use by another thread.
 *
 * The same pointer and size keep their bytes, and take the new options. The old release callback
 * then waits for the memory's last use, like the new one. Any other overlap with the old backing is
 * ZCOPY_ERROR_OVERLAP. */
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

/* Makes a view whose cl_mem is a 2D image of the parent's bytes from `offset` on. It maps, binds
 * and is copied like any view, and has no views itself. The layout's last_row_is_padded is ignored.
 *
 * The image shares the bytes if the device has cl_khr_image2d_from_buffer, and the offset and the
 * pitch suit it. Otherwise the view is staged: it has a cl_mem only inside a run that it is bound
 * to, which copies the rows on the device. That run may have no other name for the same bytes,
 * unless both only read. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_view_image(zcopy_buffer* parent, size_t offset,
                                                       const zcopy_image_layout* layout,
                                                       zcopy_buffer** out_view);

/* Makes an image that owns its memory, and that kernels may use outside runs on every device. Its
 * pitch is the layout's or its rows' size, rounded up to what the device wants. */
ZCOPY_CHECKED_API zcopy_status zcopy_buffer_allocate_image(zcopy_workspace* workspace,
                                                           const zcopy_image_layout* layout,
                                                           zcopy_access device_access,
                                                           const zcopy_buffer_options* options,
                                                           zcopy_buffer** out_buffer);

/* Fills in the layout of any image, in a struct that you initialised with ZCOPY_IMAGE_LAYOUT_INIT.
 */
ZCOPY_CHECKED_API zcopy_status zcopy_query_image_layout(const zcopy_buffer* image,
                                                        zcopy_image_layout* out_layout);

#endif
