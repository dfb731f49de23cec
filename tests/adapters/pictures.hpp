// FFmpeg's pictures, and what a kernel sees of them.
#pragma once

#include "support/planes.hpp"
#include "video_file.hpp"

namespace zcopy::test {

using Picture = AvOwner<AVFrame, av_frame_free>;
using AvReference = AvOwner<AVBufferRef, av_buffer_unref>;

inline void require(int code) {
  if (code < 0) throw std::runtime_error(av_message(code));
}

// Stripes that move, so that a frame is mostly predicted from others.
inline Picture picture_of(AVPixelFormat format, int width, int height, int time) {
  Picture picture(av_frame_alloc());
  picture->format = format;
  picture->width = width;
  picture->height = height;
  picture->pts = time;
  require(av_frame_get_buffer(picture.get(), 0));
  const size_t pitch = picture->linesize[0];
  for (size_t i = 0; i < picture->buf[0]->size; ++i)
    picture->buf[0]->data[i] = static_cast<uint8_t>((i % pitch + time) * 3 + i / pitch * 5);
  return picture;
}

// All planes, with no padding, and with one added to each byte.
inline Bytes packed_plus_one(const AVFrame& picture) {
  const auto format = static_cast<AVPixelFormat>(picture.format);
  Bytes bytes(av_image_get_buffer_size(format, picture.width, picture.height, 1));
  require(av_image_copy_to_buffer(bytes.data(), static_cast<int>(bytes.size()), picture.data,
                                  picture.linesize, format, picture.width, picture.height, 1));
  return bumped(bytes, 1);
}

class Ffmpeg : public OnQueue {
 protected:
  Ffmpeg() { av_log_set_level(AV_LOG_ERROR); }

  static size_t packed_bytes(const Frame& frame) {
    size_t bytes = 0;
    for (size_t i = 0; i < frame.plane_count(); ++i)
      bytes += frame.plane(i).rows * frame.plane(i).row_bytes;
    return bytes;
  }
  static void pack(cl_command_queue on, const Frame& frame, cl_mem target) {
    size_t offset = 0;
    for (size_t i = 0; i < frame.plane_count(); ++i) {
      const zcopy_plane plane = frame.plane(i);
      zcopy_plane out = rows_in(target, plane.row_bytes, plane.rows, plane.row_bytes);
      out.offset = std::exchange(offset, offset + plane.rows * plane.row_bytes);
      add_rows(on, plane, out);
    }
  }
  Bytes through_kernel(const Frame& frame) const {
    Bytes result(packed_bytes(frame));
    Io io(workspace);
    io.set_input("frame", frame);
    io.set_output("result", result);
    io.run([&](auto& run) { pack(queue(), frame, run["result"]); });
    return result;
  }

  ffmpeg::FramePool pool{workspace};
};

// The crop, as FFmpeg applies it to a picture in memory.
inline Bytes cropped_plus_one(const AVFrame& picture) {
  const Picture crop(av_frame_clone(&picture));
  require(av_frame_apply_cropping(crop.get(), AV_FRAME_CROP_UNALIGNED));
  return packed_plus_one(*crop);
}

inline void set_crop(AVFrame& picture, size_t left, size_t top, size_t right, size_t bottom) {
  std::tie(picture.crop_left, picture.crop_top, picture.crop_right, picture.crop_bottom) =
      std::tie(left, top, right, bottom);
}

inline AvReference frames_of(AVBufferRef* device, AVPixelFormat handle, AVPixelFormat pixels,
                             int width, int height) {
  AvReference frames(av_hwframe_ctx_alloc(device));
  auto& context = *reinterpret_cast<AVHWFramesContext*>(frames->data);
  context.format = handle;
  context.sw_format = pixels;
  context.width = width;
  context.height = height;
  require(av_hwframe_ctx_init(frames.get()));
  return frames;
}

}  // namespace zcopy::test
