// One kernel from a YUV frame to ResNet's input: the middle square, resized and normalised.
#pragma once

#include <array>

#include "sample.hpp"

class Preprocess {
 public:
  static constexpr int kSide = 224;

  explicit Preprocess(const zcopy::Workspace& workspace)
      : kernel_(workspace, R"(
    // A channel's offset, its pitch, the bytes from one sample to the next, and its rows.
    float channel(global const uchar* bytes, int4 form, int columns, float2 at) {
      const float2 last = (float2)(columns - 1, form.w - 1);
      const float2 spot = clamp(at * (last + 1) - 0.5f, (float2)0, last);
      const int2 low = convert_int2(spot), high = min(low + 1, convert_int2(last));
      const float2 share = spot - convert_float2(low);
      global const uchar* top = bytes + form.x + low.y * form.y;
      global const uchar* bottom = bytes + form.x + high.y * form.y;
      return mix(mix((float)top[low.x * form.z], (float)top[high.x * form.z], share.x),
                 mix((float)bottom[low.x * form.z], (float)bottom[high.x * form.z], share.x), share.y);
    }

    kernel void preprocess(global const uchar* ys, int4 y_form, global const uchar* us, int4 u_form,
                           global const uchar* vs, int4 v_form, int width, global float* image) {
      const int side = 224, i = get_global_id(0);
      const float2 size = (float2)(width, y_form.w);
      const float2 at = 0.5f + (((float2)(i % side, i / side) + 0.5f) / side - 0.5f) * min(size.x, size.y) / size;
      // BT.601 with limited range.
      const float y = (channel(ys, y_form, width, at) - 16) / 219;
      const float u = (channel(us, u_form, (width + 1) / 2, at) - 128) / 224;
      const float v = (channel(vs, v_form, (width + 1) / 2, at) - 128) / 224;
      const float3 rgb = clamp((float3)(y + 1.402f * v, y - 0.344136f * u - 0.714136f * v, y + 1.772f * u), 0.0f, 1.0f);
      const float3 normal = (rgb - (float3)(0.485f, 0.456f, 0.406f)) / (float3)(0.229f, 0.224f, 0.225f);
      image[i] = normal.x, image[side * side + i] = normal.y, image[2 * side * side + i] = normal.z;
    })") {}

  void operator()(cl_command_queue queue, const zcopy::Frame& frame, cl_mem image) const {
    const std::array<Channel, 3> channels = channels_of(frame.format());
    std::array<cl_mem, 3> mems{};
    std::array<cl_int4, 3> forms{};
    for (size_t i = 0; i < 3; ++i) {
      const zcopy_plane plane = frame.plane(channels[i].plane);
      mems[i] = plane.mem;
      forms[i] = {{cl_int(plane.offset) + channels[i].first, cl_int(plane.pitch), channels[i].step,
                   cl_int(plane.rows)}};
    }
    const cl_int width = cl_int(frame.plane(0).row_bytes) / channels[0].step;
    kernel_(queue, size_t{kSide} * kSide, mems[0], forms[0], mems[1], forms[1], mems[2], forms[2],
            width, image);
  }

  // The same for an I420 frame of even size, whose planes follow each other with no padding.
  void operator()(cl_command_queue queue, cl_mem frame, cl_int width, cl_int height,
                  cl_mem image) const {
    const cl_int luma_bytes = width * height;
    const cl_int4 y_form{{0, width, 1, height}};
    const cl_int4 u_form{{luma_bytes, width / 2, 1, height / 2}};
    const cl_int4 v_form{{luma_bytes + luma_bytes / 4, width / 2, 1, height / 2}};
    kernel_(queue, size_t{kSide} * kSide, frame, y_form, frame, u_form, frame, v_form, width,
            image);
  }

 private:
  struct Channel {
    size_t plane;
    cl_int first;
    cl_int step;
  };

  static std::array<Channel, 3> channels_of(zcopy_pixel_format pixels) {
    if (pixels == ZCOPY_PIXELS_I420) return {{{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}};
    if (pixels == ZCOPY_PIXELS_NV12) return {{{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}};
    if (pixels == ZCOPY_PIXELS_YUYV) return {{{0, 0, 2}, {0, 1, 4}, {0, 3, 4}}};
    throw std::runtime_error(
        "the frames are not I420, NV12 or YUYV; convert a video with ffmpeg -pix_fmt yuv420p");
  }

  Kernel kernel_;
};
