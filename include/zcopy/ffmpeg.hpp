// FFmpeg's decoders on zcopy's memory. This optional header needs libavcodec 59 or later.
#ifndef ZCOPY_FFMPEG_HPP
#define ZCOPY_FFMPEG_HPP

#include <algorithm>
#include <map>
#include <mutex>
#include <zcopy/zcopy.hpp>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavutil/hwcontext.h>
#include <libavutil/hwcontext_drm.h>
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
}

namespace zcopy::ffmpeg {

// A zcopy::Frame for kernels to read, which keeps its AVFrame's memory from being used again. Its
// destructor blocks while a run still uses it.
class Frame {
 public:
  Frame() = default;

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator const zcopy::Frame&() const noexcept { return held_->frame; }
  const zcopy::Frame* operator->() const noexcept { return &held_->frame; }
  const AVFrame& source() const noexcept { return *held_->source; }
  explicit operator bool() const noexcept { return held_ != nullptr; }

 private:
  friend class FramePool;
  struct Held {
    AVFrame* source = nullptr;
    zcopy::Frame frame;

    ~Held() {
      frame = {};
      av_frame_free(&source);
    }
  };

  std::unique_ptr<Held> held_;
};

// Gives decoders memory that kernels can read as it is, and makes frames of what they decode. Any
// number of threads may use it. Frames may outlive it; its workspace and it must outlive the
// codec contexts that it is attached to.
class FramePool {
 public:
  // The options are those of the buffers, and must have no release callback.
  explicit FramePool(const Workspace& workspace,
                     const zcopy_buffer_options& options = BufferOptions())
      : workspace_(workspace), options_(options) {}
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;
  ~FramePool() { av_buffer_pool_uninit(&pool_); }

  // Call this before avcodec_open2. It takes the context's `opaque` and `get_buffer2`. A decoder
  // that cannot use a program's memory keeps its own.
  void attach(AVCodecContext& context) noexcept {
    context.opaque = this;
    context.get_buffer2 = get_buffer;
#if LIBAVCODEC_VERSION_MAJOR < 60
    // Later versions take this for granted, and this one prints a warning without it.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    context.thread_safe_callbacks = 1;
#pragma GCC diagnostic pop
#endif
  }

  // Takes any picture in memory, from a decoder or not, and DRM PRIME ones. One from elsewhere is
  // wrapped or imported anew each time. A format that zcopy has no name for is ZCOPY_PIXELS_OTHER,
  // with FFmpeg's planes.
  Frame frame(const AVFrame& picture, bool as_images = false) const {
    if (picture.width <= 0 || av_pix_fmt_desc_get(format_of(picture)) == nullptr) {
      throw Error(ZCOPY_ERROR_INVALID_ARGUMENT,
                  "the AVFrame has no picture; pass one that a video decoder has returned");
    }
    Frame result;
    result.held_ = std::make_unique<Frame::Held>();
    AVFrame* source = result.held_->source = av_frame_clone(&picture);
    if (source == nullptr) throw std::bad_alloc();
    FrameLayout layout =
        source->format == AV_PIX_FMT_DRM_PRIME ? on_device(*source) : in_memory(*source);
    layout.as_images = as_images ? 1 : 0;
    result.held_->frame = zcopy::Frame(workspace_, layout, ZCOPY_READ, options_);
    return result;
  }

 private:
  // Bound, so that it is the decoder's except during a run, and the decoder's to read even then.
  struct Block {
    HostVector<uint8_t> bytes;
    Buffer buffer;
  };
  struct Blocks {
    std::mutex mutex;
    std::map<const uint8_t*, Block> by_address;
  };

  static AVPixelFormat format_of(const AVFrame& picture) {
    return static_cast<AVPixelFormat>(picture.format);
  }

  static FrameLayout shape_of(const AVFrame& picture, AVPixelFormat format) {
    static const std::map<AVPixelFormat, zcopy_pixel_format> known{
        {AV_PIX_FMT_GRAY8, ZCOPY_PIXELS_GREY},    {AV_PIX_FMT_NV12, ZCOPY_PIXELS_NV12},
        {AV_PIX_FMT_NV21, ZCOPY_PIXELS_NV21},     {AV_PIX_FMT_YUV420P, ZCOPY_PIXELS_I420},
        {AV_PIX_FMT_YUVJ420P, ZCOPY_PIXELS_I420}, {AV_PIX_FMT_YUYV422, ZCOPY_PIXELS_YUYV},
        {AV_PIX_FMT_P010, ZCOPY_PIXELS_P010},     {AV_PIX_FMT_RGB24, ZCOPY_PIXELS_RGB},
        {AV_PIX_FMT_BGR24, ZCOPY_PIXELS_BGR},     {AV_PIX_FMT_RGBA, ZCOPY_PIXELS_RGBA},
        {AV_PIX_FMT_BGRA, ZCOPY_PIXELS_BGRA}};
    FrameLayout layout(ZCOPY_PIXELS_OTHER, picture.width, picture.height);
    layout.crop_x = picture.crop_left;
    layout.crop_y = picture.crop_top;
    if (picture.crop_right > 0)
      layout.crop_width = layout.width - picture.crop_left - picture.crop_right;
    if (picture.crop_bottom > 0)
      layout.crop_height = layout.height - picture.crop_top - picture.crop_bottom;
    if (const auto found = known.find(format); found != known.end()) layout.format = found->second;
    const AVPixFmtDescriptor& facts = *av_pix_fmt_desc_get(format);
    for (int i = 0; i < av_pix_fmt_count_planes(format); ++i) {
      layout.planes[i].row_bytes = av_image_get_linesize(format, picture.width, i);
      layout.planes[i].rows =
          AV_CEIL_RSHIFT(picture.height, i == 1 || i == 2 ? facts.log2_chroma_h : 0);
    }
    if ((facts.flags & AV_PIX_FMT_FLAG_PAL) != 0) {
      layout.planes[1].row_bytes = AVPALETTE_SIZE;
      layout.planes[1].rows = 1;
    }
    return layout;
  }

  FrameLayout in_memory(AVFrame& picture) const {
    const AVPixFmtDescriptor& facts = *av_pix_fmt_desc_get(format_of(picture));
    if ((facts.flags & AV_PIX_FMT_FLAG_HWACCEL) != 0) {
      throw Error(ZCOPY_ERROR_UNSUPPORTED,
                  std::string("the picture is a handle of '") + facts.name +
                      "'; map it to AV_PIX_FMT_DRM_PRIME with av_hwframe_map, or copy it with "
                      "av_hwframe_transfer_data");
    }
    FrameLayout layout = shape_of(picture, format_of(picture));
    const std::scoped_lock lock(blocks_->mutex);
    for (int i = 0; i < ZCOPY_MOST_PLANES && layout.planes[i].rows > 0; ++i) {
      zcopy_plane_layout& plane = layout.planes[i];
      plane.pitch = plane.rows > 1 ? picture.linesize[i] : 0;
      plane.ptr = picture.data[i];
      const AVBufferRef* memory = av_frame_get_plane_buffer(&picture, i);
      if (memory == nullptr) continue;
      plane.offset = picture.data[i] - memory->data;
      plane.bytes = memory->size;
      const auto ours = blocks_->by_address.find(memory->data);
      plane.buffer = ours != blocks_->by_address.end() ? ours->second.buffer.get() : nullptr;
      plane.ptr = plane.buffer == nullptr ? memory->data : nullptr;
    }
    return layout;
  }

  static FrameLayout on_device(const AVFrame& picture) {
    const auto& parts = *reinterpret_cast<const AVDRMFrameDescriptor*>(picture.data[0]);
    AVPixelFormat format = AV_PIX_FMT_NV12;
    if (picture.hw_frames_ctx != nullptr) {
      format = reinterpret_cast<const AVHWFramesContext*>(picture.hw_frames_ctx->data)->sw_format;
    } else if (parts.layers[0].format == MKTAG('Y', 'U', '1', '2')) {
      format = AV_PIX_FMT_YUV420P;
    } else if (parts.layers[0].format != MKTAG('N', 'V', '1', '2')) {
      throw Error(ZCOPY_ERROR_UNSUPPORTED,
                  "the DRM picture has no hw_frames_ctx, and is neither NV12 nor I420; describe it "
                  "in a zcopy_frame_layout yourself");
    }
    FrameLayout layout = shape_of(picture, format);
    int count = 0;
    for (int layer = 0; layer < parts.nb_layers; ++layer) {
      for (int i = 0; i < parts.layers[layer].nb_planes && count < ZCOPY_MOST_PLANES; ++i) {
        const AVDRMPlaneDescriptor& given = parts.layers[layer].planes[i];
        zcopy_plane_layout& plane = layout.planes[count++];
        plane.fd = parts.objects[given.object_index].fd;
        plane.offset = given.offset;
        plane.pitch = given.pitch;
        if (layout.modifier == 0)
          layout.modifier = parts.objects[given.object_index].format_modifier;
      }
    }
    return layout;
  }

  static int get_buffer(AVCodecContext* context, AVFrame* picture, int flags) noexcept {
    const AVPixFmtDescriptor* facts = context->codec_type == AVMEDIA_TYPE_VIDEO
                                          ? av_pix_fmt_desc_get(format_of(*picture))
                                          : nullptr;
    if (facts == nullptr || (context->codec->capabilities & AV_CODEC_CAP_DR1) == 0 ||
        (facts->flags & (AV_PIX_FMT_FLAG_HWACCEL | AV_PIX_FMT_FLAG_BITSTREAM)) != 0) {
      return avcodec_default_get_buffer2(context, picture, flags);
    }
    // Every row starts on a cache line, which is also what the widest vectors need.
    constexpr int kRowAlignment = 64;
    constexpr size_t kPlaneAlignment = 1024;
    constexpr size_t kOverread = 128;
    int width = picture->width;
    int height = picture->height;
    std::array<int, AV_NUM_DATA_POINTERS> unused{};
    avcodec_align_dimensions2(context, &width, &height, unused.data());
    int code = av_image_fill_linesizes(picture->linesize, format_of(*picture),
                                       FFALIGN(width, kRowAlignment << facts->log2_chroma_w));
    std::array<ptrdiff_t, 4> pitches{};
    std::array<size_t, 4> sizes{};
    std::copy_n(picture->linesize, pitches.size(), pitches.begin());
    if (code >= 0)
      code = av_image_fill_plane_sizes(sizes.data(), format_of(*picture), height, pitches.data());
    if (code < 0) return code;
    std::array<size_t, 5> offsets{};
    for (size_t i = 0; i < sizes.size(); ++i)
      offsets[i + 1] =
          offsets[i] + (sizes[i] > 0 ? FFALIGN(sizes[i] + kOverread, kPlaneAlignment) : 0);

    picture->buf[0] = static_cast<FramePool*>(context->opaque)->take(offsets.back(), context);
    if (picture->buf[0] == nullptr) return AVERROR(ENOMEM);
    for (size_t i = 0; i < sizes.size(); ++i)
      picture->data[i] = sizes[i] > 0 ? picture->buf[0]->data + offsets[i] : nullptr;
    picture->extended_data = picture->data;
    return 0;
  }

  // When the size changes, the old blocks go once the last of them has come back.
  AVBufferRef* take(size_t bytes, AVCodecContext* context) noexcept {
    const std::scoped_lock lock(pool_mutex_);
    if (pool_ == nullptr || bytes != block_bytes_) {
      av_buffer_pool_uninit(&pool_);
      pool_ = av_buffer_pool_init2(block_bytes_ = bytes, this, add_block, nullptr);
    }
    asking_ = context;
    return pool_ != nullptr ? av_buffer_pool_get(pool_) : nullptr;
  }

  static AVBufferRef* add_block(void* pool, size_t bytes) noexcept {
    auto& self = *static_cast<FramePool*>(pool);
    try {
      Block block{HostVector<uint8_t>(bytes), {}};
      block.buffer = Buffer::wrap(self.workspace_, block.bytes, ZCOPY_READ, self.options_);
      Io(self.workspace_).set_input("block", block.buffer);
      auto owner = std::make_unique<std::shared_ptr<Blocks>>(self.blocks_);
      uint8_t* data = block.bytes.data();
      std::unique_lock lock(self.blocks_->mutex);
      self.blocks_->by_address.emplace(data, std::move(block));
      lock.unlock();
      AVBufferRef* reference = av_buffer_create(data, bytes, drop_block, owner.get(), 0);
      reference != nullptr ? void(owner.release()) : drop_block(owner.release(), data);
      return reference;
    } catch (const std::exception& error) {
      // FFmpeg passes on only a code, so the cause goes to its log.
      av_log(self.asking_, AV_LOG_ERROR, "zcopy: %s\n", error.what());
      return nullptr;
    }
  }

  static void drop_block(void* owner, uint8_t* data) noexcept {
    const std::unique_ptr<std::shared_ptr<Blocks>> blocks(
        static_cast<std::shared_ptr<Blocks>*>(owner));
    std::unique_lock lock((*blocks)->mutex);
    const auto block = (*blocks)->by_address.extract(data);
    lock.unlock();
  }

  const Workspace& workspace_;
  zcopy_buffer_options options_;
  std::shared_ptr<Blocks> blocks_ = std::make_shared<Blocks>();
  std::mutex pool_mutex_;
  AVBufferPool* pool_ = nullptr;
  size_t block_bytes_ = 0;
  AVCodecContext* asking_ = nullptr;
};

}  // namespace zcopy::ffmpeg

#endif
