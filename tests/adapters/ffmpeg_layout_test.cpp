// Every kind of AVFrame as a frame, against FFmpeg's own reading of it.
#include <libdrm/drm_fourcc.h>

#include <random>

#include "adapters/pictures.hpp"

namespace zcopy::test::ffmpeg_layout_test {
namespace {

using ::testing::ThrowsMessage;

constexpr int kWidth = 40, kHeight = 12;

std::vector<AVPixelFormat> formats_in_memory() {
  std::vector<AVPixelFormat> all;
  for (const auto* facts = av_pix_fmt_desc_next(nullptr); facts != nullptr;
       facts = av_pix_fmt_desc_next(facts)) {
    if ((facts->flags & AV_PIX_FMT_FLAG_HWACCEL) == 0) all.push_back(av_pix_fmt_desc_get_id(facts));
  }
  return all;
}

using FfmpegLayouts = Ffmpeg;

TEST_F(FfmpegLayouts, EveryFormatInMemoryWithEveryCrop) {
  ASSERT_GT(formats_in_memory().size(), 150U);
  for (const AVPixelFormat format : formats_in_memory()) {
    SCOPED_TRACE(av_get_pix_fmt_name(format));
    const Picture picture = picture_of(format, 37, 11, 0);
    // As the vflip filter leaves it.
    if (format % 2 == 0) {
      picture->data[0] += 10 * picture->linesize[0];
      picture->linesize[0] *= -1;
    }
    EXPECT_EQ(through_kernel(pool.frame(*picture)), packed_plus_one(*picture));
    // FFmpeg crops these only on the right and below, and UYYVYY411 by a step that is not its own.
    const bool has_origin = (av_pix_fmt_desc_get(format)->flags & AV_PIX_FMT_FLAG_BITSTREAM) == 0 &&
                            format != AV_PIX_FMT_UYYVYY411;
    set_crop(*picture, has_origin ? 8 : 0, has_origin ? 4 : 0, 3, 2);
    EXPECT_EQ(through_kernel(pool.frame(*picture)), cropped_plus_one(*picture));
  }
}

TEST_F(FfmpegLayouts, CropMayStartBetweenPixelsUnlessTheyShareBytes) {
  for (const AVPixelFormat format : {AV_PIX_FMT_NV12, AV_PIX_FMT_YUV420P10, AV_PIX_FMT_YUV410P}) {
    const Picture picture = picture_of(format, kWidth, kHeight, 0);
    set_crop(*picture, 3, 1, 0, 0);
    EXPECT_EQ(through_kernel(pool.frame(*picture)), cropped_plus_one(*picture));
  }
  for (const auto& [format, text] :
       {std::pair(AV_PIX_FMT_YUYV422, "multiple of 2"), {AV_PIX_FMT_MONOBLACK, "multiple of 8"}}) {
    const Picture picture = picture_of(format, kWidth, kHeight, 0);
    set_crop(*picture, 3, 0, 0, 0);
    EXPECT_THAT([&] { pool.frame(*picture); }, ThrowsMessage<Error>(HasSubstr(text)));
    set_crop(*picture, 8, 0, SIZE_MAX - 4, 0);
    EXPECT_THAT([&] { pool.frame(*picture); }, ThrowsMessage<Error>(HasSubstr("no pixel")));
  }
}

// Every plane has 4 KiB of one descriptor, and rows that are 256 bytes apart.
class DrmPictures : public Ffmpeg {
 protected:
  struct Layer {
    uint32_t code;
    int planes;
  };

  DrmPictures() {
    reinterpret_cast<AVDRMDeviceContext*>(reinterpret_cast<AVHWDeviceContext*>(device->data)->hwctx)
        ->fd = -1;
    require(av_hwdevice_ctx_init(device.get()));
  }

  static AVDRMFrameDescriptor& parts_of(const Picture& picture) {
    return *reinterpret_cast<AVDRMFrameDescriptor*>(picture->data[0]);
  }

  Picture drm_picture(const std::vector<Layer>& layers) const {
    Picture picture(av_frame_alloc());
    picture->format = AV_PIX_FMT_DRM_PRIME;
    picture->width = kWidth;
    picture->height = kHeight;
    picture->buf[0] = av_buffer_allocz(sizeof(AVDRMFrameDescriptor));
    picture->data[0] = picture->buf[0]->data;
    set_crop(*picture, 4, 2, 6, 2);
    AVDRMFrameDescriptor& parts =
        parts_of(picture) = {1, {{file.fd, kBytes, DRM_FORMAT_MOD_LINEAR}}, 0, {}};
    ptrdiff_t count = 0;
    for (const auto& [code, planes] : layers) {
      AVDRMLayerDescriptor& layer = parts.layers[parts.nb_layers++] = {code, planes, {}};
      for (int i = 0; i < planes; ++i) layer.planes[i] = {0, 4096 * count++, 256};
    }
    return picture;
  }

  void set_format(const Picture& picture, AVPixelFormat pixels) const {
    av_buffer_unref(&picture->hw_frames_ctx);
    picture->hw_frames_ctx =
        frames_of(device.get(), AV_PIX_FMT_DRM_PRIME, pixels, kWidth, kHeight).release();
  }

  // Through the mapping that FFmpeg's DRM back end makes.
  Picture mapped_as(const Picture& picture, AVPixelFormat pixels) const {
    const Picture described(av_frame_clone(picture.get()));
    set_format(described, pixels);
    Picture mapped(av_frame_alloc());
    mapped->format = pixels;
    require(av_hwframe_map(mapped.get(), described.get(), AV_HWFRAME_MAP_READ));
    require(av_frame_copy_props(mapped.get(), picture.get()));
    return mapped;
  }

  static Bytes noise() {
    Bytes bytes(kBytes);
    std::ranges::generate(bytes, [next = std::minstd_rand(1)]() mutable {
      return static_cast<uint8_t>(next() >> 8);
    });
    return bytes;
  }

  static constexpr size_t kBytes = 4 * 4096;
  const MemoryFile file{noise()};
  const AvReference device{av_hwdevice_ctx_alloc(AV_HWDEVICE_TYPE_DRM)};
};

TEST_F(DrmPictures, LayersTellTheFormatWhereNothingElseDoes) {
  struct Case {
    std::vector<Layer> layers;
    AVPixelFormat format;
  };
  for (const auto& [layers, format] :
       std::vector<Case>{{{{DRM_FORMAT_R8, 1}, {DRM_FORMAT_GR88, 1}}, AV_PIX_FMT_NV12},
                         {{{DRM_FORMAT_R8, 1}, {DRM_FORMAT_RG88, 1}}, AV_PIX_FMT_NV12},
                         {{{DRM_FORMAT_R16, 1}, {DRM_FORMAT_GR1616, 1}}, AV_PIX_FMT_P010},
                         {{{DRM_FORMAT_NV12, 2}}, AV_PIX_FMT_NV12},
                         {{{DRM_FORMAT_NV21, 2}}, AV_PIX_FMT_NV21},
                         {{{DRM_FORMAT_NV16, 2}}, AV_PIX_FMT_NV16},
                         {{{DRM_FORMAT_NV42, 2}}, AV_PIX_FMT_NV42},
                         {{{DRM_FORMAT_P010, 2}}, AV_PIX_FMT_P010},
                         {{{DRM_FORMAT_P012, 2}}, AV_PIX_FMT_P016},
                         {{{DRM_FORMAT_P210, 2}}, AV_PIX_FMT_P210},
                         {{{DRM_FORMAT_YUV420, 3}}, AV_PIX_FMT_YUV420P},
                         {{{DRM_FORMAT_YUV422, 3}}, AV_PIX_FMT_YUV422P},
                         {{{DRM_FORMAT_YUV444, 3}}, AV_PIX_FMT_YUV444P},
                         {{{DRM_FORMAT_YUYV, 1}}, AV_PIX_FMT_YUYV422},
                         {{{DRM_FORMAT_UYVY, 1}}, AV_PIX_FMT_UYVY422},
                         {{{DRM_FORMAT_Y210, 1}}, AV_PIX_FMT_Y210},
                         {{{DRM_FORMAT_R8, 1}}, AV_PIX_FMT_GRAY8},
                         {{{DRM_FORMAT_RGB565, 1}}, AV_PIX_FMT_RGB565},
                         {{{DRM_FORMAT_RGB888, 1}}, AV_PIX_FMT_BGR24},
                         {{{DRM_FORMAT_ARGB8888, 1}}, AV_PIX_FMT_BGRA},
                         {{{DRM_FORMAT_ABGR8888, 1}}, AV_PIX_FMT_RGBA},
                         {{{DRM_FORMAT_XRGB2101010, 1}}, AV_PIX_FMT_X2RGB10}}) {
    SCOPED_TRACE(av_get_pix_fmt_name(format));
    const Picture picture = drm_picture(layers);
    const Picture mapped = mapped_as(picture, format);
    const Bytes expected = cropped_plus_one(*mapped);
    // Such a mapping's planes are in no AVBuffer.
    const ffmpeg::Frame in_memory = pool.frame(*mapped);
    EXPECT_EQ(through_kernel(in_memory), expected);
    const auto expect_same = [&] {
      const ffmpeg::Frame frame = pool.frame(*picture);
      EXPECT_EQ(frame->format(), in_memory->format());
      EXPECT_EQ(through_kernel(frame), expected);
    };
    expect_same();
    for (const AVPixelFormat stated : {AV_PIX_FMT_NONE, format}) {
      set_format(picture, stated);
      expect_same();
    }
  }
}

TEST_F(DrmPictures, PlanesWithVFirstAreGivenInTheUsualOrder) {
  const Picture picture = drm_picture({{DRM_FORMAT_YVU420, 3}});
  const Picture mapped = mapped_as(picture, AV_PIX_FMT_YUV420P);
  std::swap(mapped->data[1], mapped->data[2]);
  EXPECT_EQ(through_kernel(pool.frame(*picture)), cropped_plus_one(*mapped));
}

TEST_F(DrmPictures, PlanesThatAreNotListedFollowTheFirst) {
  const Picture listed = drm_picture({{DRM_FORMAT_YUV420, 3}});
  parts_of(listed).layers[0].planes[1] = {0, ptrdiff_t{256} * kHeight, 128};
  parts_of(listed).layers[0].planes[2] = {0, 256 * kHeight + 128 * kHeight / 2, 128};
  EXPECT_EQ(through_kernel(pool.frame(*drm_picture({{DRM_FORMAT_YUV420, 1}}))),
            cropped_plus_one(*mapped_as(listed, AV_PIX_FMT_YUV420P)));
}

// As rkmppdec.c gives it.
TEST_F(DrmPictures, TenBitsWithNoPaddingHaveTheirOwnRows) {
  const Picture picture = drm_picture({{DRM_FORMAT_NV15, 2}});
  set_format(picture, AV_PIX_FMT_NONE);
  set_crop(*picture, 8, 2, 0, 2);
  // Five bytes for four pixels, in both planes.
  const Picture same_bytes = mapped_as(picture, AV_PIX_FMT_NV12);
  same_bytes->width = 50;
  same_bytes->crop_left = 10;
  EXPECT_EQ(through_kernel(pool.frame(*picture)), cropped_plus_one(*same_bytes));
}

// As vulkan_map_to_drm gives one image of two planes.
TEST_F(DrmPictures, LayerForEachPlaneMayRepeatIt) {
  const Picture picture = drm_picture({{DRM_FORMAT_R8, 1}, {DRM_FORMAT_GR88, 1}});
  const Bytes expected = cropped_plus_one(*mapped_as(picture, AV_PIX_FMT_NV16));
  set_format(picture, AV_PIX_FMT_NV16);
  for (AVDRMLayerDescriptor& layer : std::span(parts_of(picture).layers, 2))
    layer.planes[layer.nb_planes++] = layer.planes[0];
  EXPECT_EQ(through_kernel(pool.frame(*picture)), expected);
}

TEST_F(DrmPictures, WhatCannotBeUsedSaysWhy) {
  const auto expect_refusal = [&](const Picture& picture, const char* text) {
    EXPECT_THAT([&] { pool.frame(*picture); }, ThrowsMessage<Error>(HasSubstr(text)));
  };
  expect_refusal(Picture(av_frame_alloc()), "has no picture");
  expect_refusal(drm_picture({{DRM_FORMAT_R8, 1}, {DRM_FORMAT_R8, 1}, {DRM_FORMAT_R8, 1}}),
                 "'R8+R8+R8'");
  expect_refusal(drm_picture({{DRM_FORMAT_NV12, 0}}), "lists no plane");
  const Picture picture = drm_picture({{0, 2}});
  set_format(picture, AV_PIX_FMT_NONE);
  expect_refusal(picture, "no sw_format");
  set_format(picture, AV_PIX_FMT_NV12);
  parts_of(picture).objects[0].format_modifier = DRM_FORMAT_MOD_BROADCOM_SAND128;
  expect_refusal(picture, "SAND");
  picture->format = AV_PIX_FMT_CUDA;
  expect_refusal(picture, "'cuda' as a dma-buf; copy the picture with av_hwframe_transfer_data");
}

}  // namespace
}  // namespace zcopy::test::ffmpeg_layout_test
