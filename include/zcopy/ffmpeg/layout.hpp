// Where the planes of an AVFrame are. This is a part of zcopy/ffmpeg.hpp.
#ifndef ZCOPY_FFMPEG_LAYOUT_HPP
#define ZCOPY_FFMPEG_LAYOUT_HPP

#include <map>
#include <numeric>
#include <string>
#include <vector>
#include <zcopy/zcopy.hpp>

extern "C" {
#include <libavutil/hwcontext.h>
#include <libavutil/hwcontext_drm.h>
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
}

namespace zcopy::ffmpeg::detail {

// A row is made of groups of `bytes` bytes, each of which serves `across` by `down` pixels.
struct PlaneShape {
  size_t bytes;
  size_t across;
  size_t down;
};

struct Shape {
  zcopy_pixel_format pixels;
  std::vector<PlaneShape> planes;
};

inline Shape shape_of(AVPixelFormat format) {
  static const std::map<AVPixelFormat, zcopy_pixel_format> named{
      {AV_PIX_FMT_GRAY8, ZCOPY_PIXELS_GREY},    {AV_PIX_FMT_NV12, ZCOPY_PIXELS_NV12},
      {AV_PIX_FMT_NV21, ZCOPY_PIXELS_NV21},     {AV_PIX_FMT_YUV420P, ZCOPY_PIXELS_I420},
      {AV_PIX_FMT_YUVJ420P, ZCOPY_PIXELS_I420}, {AV_PIX_FMT_YUYV422, ZCOPY_PIXELS_YUYV},
      {AV_PIX_FMT_P010, ZCOPY_PIXELS_P010},     {AV_PIX_FMT_RGB24, ZCOPY_PIXELS_RGB},
      {AV_PIX_FMT_BGR24, ZCOPY_PIXELS_BGR},     {AV_PIX_FMT_RGBA, ZCOPY_PIXELS_RGBA},
      {AV_PIX_FMT_BGRA, ZCOPY_PIXELS_BGRA}};
  const auto name = named.find(format);
  Shape shape{name != named.end() ? name->second : ZCOPY_PIXELS_OTHER, {}};
  const AVPixFmtDescriptor& facts = *av_pix_fmt_desc_get(format);
  const int count = av_pix_fmt_count_planes(format);
  for (int i = 0; i < count; ++i) {
    const bool is_chroma = i == 1 || i == 2;
    int across = is_chroma || count == 1 ? 1 << facts.log2_chroma_w : 1;
    if ((facts.flags & AV_PIX_FMT_FLAG_BITSTREAM) != 0)
      across = 8 / std::gcd(8, facts.comp[0].step);
    shape.planes.push_back({static_cast<size_t>(av_image_get_linesize(format, across, i)),
                            static_cast<size_t>(across),
                            size_t{1} << (is_chroma ? facts.log2_chroma_h : 0)});
  }
  // One palette serves a picture of any size.
  if ((facts.flags & AV_PIX_FMT_FLAG_PAL) != 0)
    shape.planes.push_back({AVPALETTE_SIZE, INT_MAX, INT_MAX});
  return shape;
}

// The layers' four-character codes of drm_fourcc.h, with + between them.
inline std::string codes_of(const AVDRMFrameDescriptor& parts) {
  std::string codes;
  for (int i = 0; i < parts.nb_layers; ++i) {
    std::array<char, AV_FOURCC_MAX_STRING_SIZE> text{};
    std::string code = av_fourcc_make_string(text.data(), parts.layers[i].format);
    code.erase(code.find_last_not_of(' ') + 1);
    codes += (i > 0 ? "+" : "") + code;
  }
  return codes;
}

inline Shape shape_of_codes(const std::string& codes) {
  // A format that zcopy has no name for stands for all with the same planes. VAAPI gives each plane
  // a layer, and FFmpeg itself takes two such layers for 4:2:0.
  static const std::vector<std::pair<std::string, Shape>> known{
      {" NV12 R8+GR88 R8+RG88 ", shape_of(AV_PIX_FMT_NV12)},
      {" NV21 ", shape_of(AV_PIX_FMT_NV21)},
      {" NV16 NV61 ", shape_of(AV_PIX_FMT_NV16)},
      {" NV24 NV42 ", shape_of(AV_PIX_FMT_NV24)},
      {" P010 R16+GR32 R16+RG32 ", shape_of(AV_PIX_FMT_P010)},
      {" P012 P016 ", shape_of(AV_PIX_FMT_P016)},
      {" P210 ", shape_of(AV_PIX_FMT_P210)},
      {" YU12 YV12 ", shape_of(AV_PIX_FMT_YUV420P)},
      {" YU16 YV16 ", shape_of(AV_PIX_FMT_YUV422P)},
      {" YU24 YV24 ", shape_of(AV_PIX_FMT_YUV444P)},
      {" YUYV ", shape_of(AV_PIX_FMT_YUYV422)},
      {" YVYU UYVY VYUY ", shape_of(AV_PIX_FMT_UYVY422)},
      {" Y210 Y212 Y216 ", shape_of(AV_PIX_FMT_Y210)},
      {" R8 ", shape_of(AV_PIX_FMT_GRAY8)},
      {" R16 RG16 BG16 XR15 XB15 ", shape_of(AV_PIX_FMT_GRAY16)},
      // DRM names the channels from the highest byte down, and FFmpeg from the first byte on.
      {" BG24 ", shape_of(AV_PIX_FMT_RGB24)},
      {" RG24 ", shape_of(AV_PIX_FMT_BGR24)},
      {" AB24 ", shape_of(AV_PIX_FMT_RGBA)},
      {" AR24 ", shape_of(AV_PIX_FMT_BGRA)},
      {" XR24 XB24 RX24 BX24 RA24 BA24 XR30 XB30 AR30 AB30 AYUV XYUV Y410 XV30 ",
       shape_of(AV_PIX_FMT_RGB0)},
      {" Y412 Y416 XV36 XV48 XR4H XB4H AR4H AB4H ", shape_of(AV_PIX_FMT_RGBA64)},
      // Four samples of 10 bits in five bytes, which FFmpeg has no format for. Rockchip's own
      // headers call the first NA12.
      {" NV15 NA12 ", {ZCOPY_PIXELS_OTHER, {{5, 4, 1}, {5, 4, 2}}}},
      {" NV20 ", {ZCOPY_PIXELS_OTHER, {{5, 4, 1}, {5, 4, 1}}}}};
  for (const auto& [names, shape] : known) {
    if (names.find(" " + codes + " ") != std::string::npos) return shape;
  }
  throw Error(ZCOPY_ERROR_UNSUPPORTED,
              "the DRM picture has no sw_format, and its layers '" + codes +
                  "' do not tell the size of its planes; pass the picture that it was mapped from, "
                  "or describe it in a zcopy_frame_layout yourself");
}

// The size of the picture's crop, and of each plane of it.
inline FrameLayout size_of_crop(const AVFrame& picture, const Shape& shape) {
  const auto rest = [](size_t whole, size_t before, size_t after) {
    if (before < whole && after < whole - before) return whole - before - after;
    throw Error(ZCOPY_ERROR_OUT_OF_RANGE,
                "the AVFrame's crop leaves no pixel; check its four crop fields");
  };
  FrameLayout layout(shape.pixels, rest(picture.width, picture.crop_left, picture.crop_right),
                     rest(picture.height, picture.crop_top, picture.crop_bottom));
  if (const size_t together = shape.planes[0].across; picture.crop_left % together != 0) {
    throw Error(
        ZCOPY_ERROR_UNSUPPORTED,
        "the crop starts between pixels that share their bytes; make crop_left a multiple of " +
            std::to_string(together));
  }
  for (size_t i = 0; i < shape.planes.size(); ++i) {
    const auto [bytes, across, down] = shape.planes[i];
    zcopy_plane_layout& plane = layout.planes[i];
    plane.row_bytes = (layout.width + across - 1) / across * bytes;
    plane.rows = (layout.height + down - 1) / down;
  }
  return layout;
}

// From a plane's top row to the crop's first byte. As in av_frame_apply_cropping, chroma starts
// with the sample that serves the crop's first pixel.
inline ptrdiff_t distance_to_crop(const AVFrame& picture, const PlaneShape& plane,
                                  ptrdiff_t pitch) {
  return static_cast<ptrdiff_t>(picture.crop_top / plane.down) * pitch +
         static_cast<ptrdiff_t>(picture.crop_left / plane.across * plane.bytes);
}

// Each plane has a pointer: to its AVBuffer if it is in one, and otherwise to its top row.
inline FrameLayout layout_in_memory(AVFrame& picture) {
  const Shape shape = shape_of(static_cast<AVPixelFormat>(picture.format));
  FrameLayout layout = size_of_crop(picture, shape);
  for (size_t i = 0; i < shape.planes.size(); ++i) {
    zcopy_plane_layout& plane = layout.planes[i];
    uint8_t* top =
        picture.data[i] + distance_to_crop(picture, shape.planes[i], picture.linesize[i]);
    // A palette's line size is not that of its one row.
    plane.pitch = plane.rows > 1 ? picture.linesize[i] : 0;
    const AVBufferRef* memory = av_frame_get_plane_buffer(&picture, static_cast<int>(i));
    plane.ptr = memory != nullptr ? memory->data : top;
    plane.bytes = memory != nullptr ? memory->size : 0;
    plane.offset = top - static_cast<uint8_t*>(plane.ptr);
  }
  return layout;
}

inline std::vector<AVDRMPlaneDescriptor> planes_of(const AVDRMFrameDescriptor& parts,
                                                   const Shape& shape, size_t height) {
  // A layer of one plane may list more, as Vulkan's do, or those of a compressed layout.
  const bool has_layer_for_each = static_cast<size_t>(parts.nb_layers) == shape.planes.size();
  std::vector<AVDRMPlaneDescriptor> planes;
  for (int i = 0; i < parts.nb_layers; ++i) {
    const AVDRMLayerDescriptor& layer = parts.layers[i];
    planes.insert(planes.end(), layer.planes,
                  layer.planes + (has_layer_for_each ? 1 : layer.nb_planes));
  }
  // Planes that are not listed follow the last, as in V4L2's single-planar formats.
  while (!planes.empty() && planes.size() < shape.planes.size()) {
    AVDRMPlaneDescriptor next = planes.back();
    const PlaneShape& last = shape.planes[planes.size() - 1];
    const PlaneShape& own = shape.planes[planes.size()];
    next.offset += next.pitch * static_cast<ptrdiff_t>((height + last.down - 1) / last.down);
    next.pitch = next.pitch * static_cast<ptrdiff_t>(own.bytes * last.across) /
                 static_cast<ptrdiff_t>(last.bytes * own.across);
    planes.push_back(next);
  }
  if (planes.empty()) {
    throw Error(ZCOPY_ERROR_INVALID_ARGUMENT,
                "the DRM picture lists no plane; pass one that a decoder has returned");
  }
  // These have V before U, and no format of FFmpeg's has.
  const std::string codes = codes_of(parts);
  if (planes.size() == 3 && (codes == "YV12" || codes == "YV16" || codes == "YV24"))
    std::swap(planes[1], planes[2]);
  return planes;
}

// `picture` has the crop, and the format if any has it. It is the DRM picture of those parts, or
// the one that was mapped to it.
inline FrameLayout layout_on_device(const AVFrame& picture, const AVDRMFrameDescriptor& parts) {
  const AVPixelFormat format =
      picture.hw_frames_ctx != nullptr
          ? reinterpret_cast<const AVHWFramesContext*>(picture.hw_frames_ctx->data)->sw_format
          : AV_PIX_FMT_NONE;
  const Shape shape =
      av_pix_fmt_count_planes(format) > 0 ? shape_of(format) : shape_of_codes(codes_of(parts));
  const std::vector<AVDRMPlaneDescriptor> planes = planes_of(parts, shape, picture.height);
  FrameLayout layout = size_of_crop(picture, shape);
  for (size_t i = 0; i < shape.planes.size(); ++i) {
    const AVDRMObjectDescriptor& object = parts.objects[planes[i].object_index];
    layout.planes[i].fd = object.fd;
    layout.planes[i].offset =
        planes[i].offset + distance_to_crop(picture, shape.planes[i], planes[i].pitch);
    layout.planes[i].pitch = planes[i].pitch;
    if (layout.modifier == 0) layout.modifier = object.format_modifier;
  }
  return layout;
}

}  // namespace zcopy::ffmpeg::detail

#endif
