// The entry points of zcopy/frame.h.
#include "api/boundary.hpp"
#include "frame/frame.hpp"

using namespace zcopy::core;

struct zcopy_frame {
  std::unique_ptr<Frame> core;
};

namespace {

Frame& frame_of(const zcopy_frame* frame) { return *required(frame, "the frame").core; }

zcopy_status set_frame(const char* function, zcopy_io* io, const char* name, zcopy_access direction,
                       const zcopy_frame* frame) {
  return guarded(function, [&] {
    required(io, "the io")
        .core->set_buffers(non_null(name, "the name"), direction,
                           frame_of(frame).parts_for(direction));
  });
}

}  // namespace

const char* zcopy_pixel_format_name(zcopy_pixel_format format) { return name_of_pixels(format); }

zcopy_status zcopy_frame_create(zcopy_workspace* workspace, const zcopy_frame_layout* layout,
                                zcopy_access device_access, const zcopy_buffer_options* options,
                                zcopy_frame** out_frame) {
  return create(__func__, out_frame, [&] {
    const zcopy_frame_layout known = read_options(non_null(layout, "the layout"));
    Frame::Given given;
    std::ranges::transform(known.planes, given.begin(), [](const zcopy_plane_layout& plane) {
      return plane.buffer != nullptr ? plane.buffer->core : nullptr;
    });
    return std::make_unique<Frame>(core_of(workspace), known, given, checked_access(device_access),
                                   read_options(options));
  });
}

zcopy_pixel_format zcopy_frame_format(const zcopy_frame* frame) {
  return frame != nullptr ? frame->core->format() : ZCOPY_PIXELS_OTHER;
}

size_t zcopy_frame_plane_count(const zcopy_frame* frame) {
  return frame != nullptr ? frame->core->plane_count() : 0;
}

zcopy_status zcopy_frame_plane(const zcopy_frame* frame, size_t index, zcopy_plane* out_plane) {
  return guarded(__func__, [&] { write_report(out_plane, frame_of(frame).plane(index)); });
}

zcopy_status zcopy_frame_set_kernel_args(const zcopy_frame* frame, cl_kernel kernel,
                                         cl_uint first_index) {
  return guarded(__func__, [&] {
    frame_of(frame).set_kernel_arguments(non_null(kernel, "the kernel"), first_index);
  });
}

zcopy_status zcopy_frame_placement(const zcopy_frame* frame, zcopy_placement* out_placement,
                                   const char** out_reason) {
  if (out_reason != nullptr) *out_reason = nullptr;
  return guarded(__func__, [&] {
    const Choice& choice = frame_of(frame).choice();
    if (out_placement != nullptr) *out_placement = choice.placement;
    if (out_reason != nullptr) *out_reason = choice.reason.c_str();
  });
}

zcopy_status zcopy_set_input_frame(zcopy_io* io, const char* name, zcopy_frame* frame) {
  return set_frame(__func__, io, name, ZCOPY_READ, frame);
}

zcopy_status zcopy_set_output_frame(zcopy_io* io, const char* name, zcopy_frame* frame) {
  return set_frame(__func__, io, name, ZCOPY_OVERWRITE, frame);
}

zcopy_status zcopy_set_inout_frame(zcopy_io* io, const char* name, zcopy_frame* frame) {
  return set_frame(__func__, io, name, ZCOPY_READ_WRITE, frame);
}

zcopy_status zcopy_frame_map(zcopy_frame* frame, zcopy_access host_access,
                             void* out_planes[ZCOPY_MOST_PLANES]) {
  if (out_planes != nullptr) std::fill_n(out_planes, ZCOPY_MOST_PLANES, nullptr);
  return guarded(__func__, [&] {
    frame_of(frame).map(checked_access(host_access), non_null(out_planes, "out_planes"));
  });
}

zcopy_status zcopy_frame_unmap(zcopy_frame* frame) {
  return guarded(__func__, [&] { frame_of(frame).unmap(); });
}

zcopy_status zcopy_frame_release(zcopy_frame* frame) {
  if (frame == nullptr) return ZCOPY_OK;
  const zcopy_status status = guarded(__func__, [&] { frame->core->release(); });
  destroy(frame);
  return status;
}
