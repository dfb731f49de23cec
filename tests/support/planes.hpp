// Kernels on the planes of frames and on images.
#pragma once

#include "support/routes.hpp"

namespace zcopy::test {

// Each byte of `out` becomes that of `in`, plus one.
inline void add_rows(cl_command_queue queue, const zcopy_plane& in, const zcopy_plane& out) {
  tools::launch(queue, kernel_named("add_rows"), in.rows * in.row_bytes, in.mem, cl_int(in.offset),
                cl_int(in.pitch), out.mem, cl_int(out.offset), cl_int(out.pitch),
                cl_int(in.row_bytes));
}

inline zcopy_plane rows_in(cl_mem mem, size_t row_bytes, size_t rows, size_t pitch) {
  return {0, mem, 0, static_cast<ptrdiff_t>(pitch), row_bytes, rows};
}

// `name` is of a kernel with two images.
inline void on_pixels(cl_command_queue queue, const char* name, cl_mem in, cl_mem out, size_t width,
                      size_t height) {
  cl::Kernel kernel = kernel_named(name);
  kernel.setArg(0, sizeof(cl_mem), &in);
  kernel.setArg(1, sizeof(cl_mem), &out);
  cl::CommandQueue(queue, true).enqueueNDRangeKernel(kernel, cl::NullRange, {width, height});
}

inline bool has_images() {
  return cl::Device(shared_workspace().device(), true).getInfo<CL_DEVICE_IMAGE_SUPPORT>() != 0;
}

}  // namespace zcopy::test
