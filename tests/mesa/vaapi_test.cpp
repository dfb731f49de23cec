// Pictures of Mesa's real VAAPI driver for AMD's GPUs, as FFmpeg exports them. Over drm-shim it
// decodes nothing, so the pixels are uploaded.
#include "adapters/pictures.hpp"

namespace zcopy::test::vaapi_test {
namespace {

class Vaapi : public Ffmpeg {
 protected:
  static Picture uploaded(const AVFrame& pixels) {
    AVBufferRef* opened = nullptr;
    require(
        av_hwdevice_ctx_create(&opened, AV_HWDEVICE_TYPE_VAAPI, "/dev/dri/renderD128", nullptr, 0));
    const AvReference device(opened);
    const AvReference frames =
        frames_of(device.get(), AV_PIX_FMT_VAAPI, static_cast<AVPixelFormat>(pixels.format),
                  pixels.width, pixels.height);
    Picture surface(av_frame_alloc());
    require(av_hwframe_get_buffer(frames.get(), surface.get(), 0));
    require(av_hwframe_transfer_data(surface.get(), &pixels, 0));
    require(av_frame_copy_props(surface.get(), &pixels));
    return surface;
  }
};

TEST_F(Vaapi, LinearSurfaceArrivesWithItsCrop) {
  for (const AVPixelFormat format : {AV_PIX_FMT_NV12, AV_PIX_FMT_P010, AV_PIX_FMT_YUV444P,
                                     AV_PIX_FMT_YUYV422, AV_PIX_FMT_BGRA}) {
    SCOPED_TRACE(av_get_pix_fmt_name(format));
    const Picture pixels = picture_of(format, 1920, 1088, 0);
    set_crop(*pixels, 16, 2, 0, 8);
    EXPECT_TRUE(through_kernel(pool.frame(*uploaded(*pixels))) == cropped_plus_one(*pixels));
  }
}

TEST_F(Vaapi, LinearSurfaceThatTheProgramHasMappedArrives) {
  for (const AVPixelFormat format : {AV_PIX_FMT_NV12, AV_PIX_FMT_P010}) {
    const Picture pixels = picture_of(format, 1280, 720, 0);
    const Picture mapped(av_frame_alloc());
    mapped->format = AV_PIX_FMT_DRM_PRIME;
    require(av_hwframe_map(mapped.get(), uploaded(*pixels).get(), AV_HWFRAME_MAP_READ));
    ASSERT_EQ(mapped->hw_frames_ctx, nullptr);
    EXPECT_TRUE(through_kernel(pool.frame(*mapped)) == packed_plus_one(*pixels));
  }
}

TEST_F(Vaapi, TiledSurfaceIsRefused) {
  const Picture surface = uploaded(*picture_of(AV_PIX_FMT_NV12, 1280, 720, 0));
  EXPECT_FAILS(pool.frame(*surface), ZCOPY_ERROR_UNSUPPORTED, "AMD's tiling");
}

}  // namespace
}  // namespace zcopy::test::vaapi_test
