// The video benchmark's step: a picture from a decoder, every byte inverted by a kernel, and the
// result in host memory.
#pragma once

#include <functional>

#include "common/opencl.hpp"
#include "video_file.hpp"

namespace zcopy::bench {

using Picture = AvOwner<AVFrame, av_frame_free>;

// In the form that FFmpeg's program_opencl filter calls.
inline constexpr const char* kInvertImage = R"(
  kernel void invert(write_only image2d_t to, unsigned int index, read_only image2d_t from) {
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, 1 - read_imagef(from, at));
  })";

// Gives the address of a row of the result, by plane and index.
using Rows = std::function<const uint8_t*(int plane, int row)>;

class VideoStep {
 public:
  VideoStep() = default;
  VideoStep(const VideoStep&) = delete;
  VideoStep& operator=(const VideoStep&) = delete;
  virtual ~VideoStep() = default;

  virtual void take(const AVFrame& picture) = 0;
  // Waits for the last picture's result, and shows it to `read`.
  virtual void read_result(const std::function<void(const Rows&)>& read) = 0;
};

// hwupload,program_opencl,hwdownload, on the device of the same platform and name.
std::unique_ptr<VideoStep> ffmpeg_filters(const Workspace& workspace, const AVFrame& like);

}  // namespace zcopy::bench
