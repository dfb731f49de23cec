/* Frames from a camera or a decoder: up to four planes that bind, map and are released as one.
 *
 * A frame is made of buffers, and follows their rules. It is the device's except while it is
 * mapped. Once it has been bound it is the host's, or its producer's, except during a run.
 *
 * Threads: any number of threads may use one frame at once. Its release must be the last call.
 */
#ifndef ZCOPY_FRAME_H
#define ZCOPY_FRAME_H

#include <zcopy/io.h>

#define ZCOPY_MOST_PLANES 4

typedef struct zcopy_frame zcopy_frame;

/* Each comment lists the planes, and what each is as an image. Unless it says otherwise, chroma has
 * half the width and half the height, rounded up. Images have the type CL_UNORM_INT8, or
 * CL_UNORM_INT16 for P010. */
typedef ZCOPY_ENUM(zcopy_pixel_format){
    ZCOPY_PIXELS_OTHER = 0, /* Each plane gives its own size. It has no crop and no images. */
    ZCOPY_PIXELS_GREY = 1,  /* Y as CL_R. */
    ZCOPY_PIXELS_NV12 = 2,  /* Y as CL_R, and UV as CL_RG. */
    ZCOPY_PIXELS_NV21 = 3,  /* Y as CL_R, and VU as CL_RG. */
    ZCOPY_PIXELS_I420 = 4,  /* Y, U and V, each as CL_R. */
    ZCOPY_PIXELS_YUYV = 5,  /* One plane, as CL_RGBA with two pixels in each element. */
    ZCOPY_PIXELS_P010 = 6,  /* Like NV12, with 16 bits for each sample. */
    ZCOPY_PIXELS_RGB = 7,   /* Three bytes for each pixel, which OpenCL has no image for. */
    ZCOPY_PIXELS_BGR = 8,   /* The same. */
    ZCOPY_PIXELS_RGBA = 9,  /* As CL_RGBA. */
    ZCOPY_PIXELS_BGRA = 10, /* As CL_BGRA. */
} zcopy_pixel_format;

/* Where one plane is. It never grows.
 *
 * Set one of the first three. With none, the plane is in the memory of the plane before it, and
 * with no offset either it follows that plane's last row, as in V4L2's single-planar formats. */
typedef struct zcopy_plane_layout {
  zcopy_buffer* buffer; /* It stays yours. Releasing it detaches the frame, like a view. */
  void* ptr;            /* It must outlive the frame. Planes of one allocation give the same. */
  int fd;               /* A dma-buf, or -1. You keep it, and may close it at once. */
  size_t bytes;         /* How many there are at `ptr`. Zero means enough for the rows. */
  size_t offset;        /* Of the top row, in bytes. */
  /* From one row to the next, in bytes; negative if rows run bottom-up. Zero means no padding in
   * the first plane, and in the others the first one's pitch, halved for I420. */
  ptrdiff_t pitch;
  size_t row_bytes; /* These two are only for ZCOPY_PIXELS_OTHER. */
  size_t rows;
} zcopy_plane_layout;

typedef struct zcopy_frame_layout {
  size_t struct_size;
  zcopy_pixel_format format;
  size_t width; /* In pixels, up to 65,536 each. */
  size_t height;
  zcopy_plane_layout planes[ZCOPY_MOST_PLANES];
  /* The part that kernels and maps see. A size of zero means the rest. It must not start between
   * two pixels that share their chroma. */
  size_t crop_x, crop_y, crop_width, crop_height;
  uint64_t modifier; /* DRM's format modifier. Only zero, which means linear, can be used. */
  int as_images;     /* Non-zero gives each plane as by zcopy_buffer_view_image. */
  int uncached;      /* As in zcopy_external_memory. */
} zcopy_frame_layout;

#define ZCOPY_PLANE_LAYOUT_INIT \
  { NULL, NULL, -1, 0, 0, 0, 0, 0 }
#define ZCOPY_FRAME_LAYOUT_INIT                                                     \
  {                                                                                 \
    sizeof(zcopy_frame_layout), ZCOPY_PIXELS_OTHER, 0, 0,                           \
        {ZCOPY_PLANE_LAYOUT_INIT, ZCOPY_PLANE_LAYOUT_INIT, ZCOPY_PLANE_LAYOUT_INIT, \
         ZCOPY_PLANE_LAYOUT_INIT},                                                  \
        0, 0, 0, 0, 0, 0, 0                                                         \
  }

/* One plane of the crop, as kernels see it. */
typedef struct zcopy_plane {
  size_t struct_size;
  cl_mem mem;      /* A buffer or an image, borrowed like zcopy_buffer_mem's. */
  size_t offset;   /* Of the top row in a buffer, in bytes. Zero for an image. */
  ptrdiff_t pitch; /* In a buffer, and in a map. */
  size_t row_bytes;
  size_t rows;
} zcopy_plane;

#define ZCOPY_PLANE_INIT \
  { sizeof(zcopy_plane), NULL, 0, 0, 0, 0 }

/* Static text, such as "NV12". */
ZCOPY_API const char* zcopy_pixel_format_name(zcopy_pixel_format format);

/* Makes a frame. Pointers are wrapped and descriptors imported, with these options, so make one
 * frame for each of a producer's buffers and keep it. Unless the options or the workspace state a
 * kernel_alignment, kernels may assume only the alignment that the rows have in your memory.
 *
 * Bytes outside the crop's rows keep their values. In a pointer's or a descriptor's memory, zcopy
 * never writes them. */
ZCOPY_CHECKED_API zcopy_status zcopy_frame_create(zcopy_workspace* workspace,
                                                  const zcopy_frame_layout* layout,
                                                  zcopy_access device_access,
                                                  const zcopy_buffer_options* options,
                                                  zcopy_frame** out_frame);

/* Null gives ZCOPY_PIXELS_OTHER. */
ZCOPY_API zcopy_pixel_format zcopy_frame_format(const zcopy_frame* frame);

/* Null gives zero. */
ZCOPY_API size_t zcopy_frame_plane_count(const zcopy_frame* frame);

/* Fills in a struct that you initialised with ZCOPY_PLANE_INIT. */
ZCOPY_CHECKED_API zcopy_status zcopy_frame_plane(const zcopy_frame* frame, size_t index,
                                                 zcopy_plane* out_plane);

/* Sets a kernel's arguments from `first_index` on. Each plane is three: a global pointer, an int
 * offset and an int pitch, both in bytes. As an image it is one. */
ZCOPY_CHECKED_API zcopy_status zcopy_frame_set_kernel_args(const zcopy_frame* frame,
                                                           cl_kernel kernel, cl_uint first_index);

/* That of the first plane which is not in place, if there is one. Either result may be null. The
 * reason lasts as long as the frame. */
ZCOPY_CHECKED_API zcopy_status zcopy_frame_placement(const zcopy_frame* frame,
                                                     zcopy_placement* out_placement,
                                                     const char** out_reason);

/* Like zcopy_set_input_buffer and its kin, for all planes under one name. The calls that take a
 * name and give one handle give the first plane's memory. */
ZCOPY_CHECKED_API zcopy_status zcopy_set_input_frame(zcopy_io* io, const char* name,
                                                     zcopy_frame* frame);
ZCOPY_CHECKED_API zcopy_status zcopy_set_output_frame(zcopy_io* io, const char* name,
                                                      zcopy_frame* frame);
ZCOPY_CHECKED_API zcopy_status zcopy_set_inout_frame(zcopy_io* io, const char* name,
                                                     zcopy_frame* frame);

/* Like zcopy_buffer_map, for all planes or none. It gives the address of each plane's top row, and
 * null for the rest. */
ZCOPY_CHECKED_API zcopy_status zcopy_frame_map(zcopy_frame* frame, zcopy_access host_access,
                                               void* out_planes[ZCOPY_MOST_PLANES]);
ZCOPY_CHECKED_API zcopy_status zcopy_frame_unmap(zcopy_frame* frame);

/* Like zcopy_buffer_release. When it returns, or its release callback runs, the producer may have
 * the memory again, also if that is a buffer of yours. */
ZCOPY_API zcopy_status zcopy_frame_release(zcopy_frame* frame);

#endif
