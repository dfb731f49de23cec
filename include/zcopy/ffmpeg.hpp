// FFmpeg's decoders on zcopy's memory. This optional header needs libavcodec 59 or later.
#ifndef ZCOPY_FFMPEG_HPP
#define ZCOPY_FFMPEG_HPP

#include <algorithm>
#include <map>
#include <mutex>
#include <zcopy/ffmpeg/layout.hpp>

extern "C" {
#include <libavcodec/avcodec.h>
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
    AVFrame* mapped = nullptr;  // Its DRM picture, if it is another kind of handle.
    zcopy::Frame frame;

    ~Held() {
      frame = {};
      av_frame_free(&mapped);
      av_frame_free(&source);
    }
  };

  std::unique_ptr<Held> held_;
};

// Gives decoders memory that kernels can read as it is, and makes frames of what they decode. Any
// number of threads and decoders may use it. Frames may outlive it; its workspace and it must
// outlive the codec contexts that it is attached to.
class FramePool {
 public:
  // The options are those of the buffers, and must have no release callback.
  explicit FramePool(const Workspace& workspace,
                     const zcopy_buffer_options& options = BufferOptions())
      : workspace_(workspace), options_(options) {}
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;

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

  // Takes any picture in memory, from a decoder or not, and those of DRM, VAAPI and Vulkan whose
  // rows are linear. The frame is the picture's crop. One from elsewhere is wrapped or imported
  // anew each time. A format that zcopy has no name for is ZCOPY_PIXELS_OTHER, with FFmpeg's
  // planes.
  Frame frame(const AVFrame& picture, bool as_images = false) const {
    if (picture.width <= 0 || av_pix_fmt_desc_get(format_of(picture)) == nullptr) {
      throw Error(ZCOPY_ERROR_INVALID_ARGUMENT,
                  "the AVFrame has no picture; pass one that a video decoder has returned");
    }
    Frame result;
    result.held_ = std::make_unique<Frame::Held>();
    Frame::Held& held = *result.held_;
    held.source = av_frame_clone(&picture);
    if (held.source == nullptr) throw std::bad_alloc();
    const bool is_handle =
        (av_pix_fmt_desc_get(format_of(picture))->flags & AV_PIX_FMT_FLAG_HWACCEL) != 0;
    FrameLayout layout =
        is_handle ? detail::layout_on_device(picture, drm_parts_of(held)) : in_memory(*held.source);
    layout.as_images = as_images ? 1 : 0;
    held.frame = zcopy::Frame(workspace_, layout, ZCOPY_READ, options_);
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

  // Each of the pool's blocks then goes once it has come back.
  struct ClosePool {
    void operator()(AVBufferPool* pool) const noexcept { av_buffer_pool_uninit(&pool); }
  };
  struct Size {
    std::unique_ptr<AVBufferPool, ClosePool> pool;
    uint64_t last_request = 0;
    // Asked for more than once. The entry outlasts its pool, so that a late return still counts.
    bool has_come_back = false;
  };

  static AVPixelFormat format_of(const AVFrame& picture) {
    return static_cast<AVPixelFormat>(picture.format);
  }

  static const AVDRMFrameDescriptor& drm_parts_of(Frame::Held& held) {
    const AVFrame* drm = held.source;
    if (drm->format != AV_PIX_FMT_DRM_PRIME) {
      drm = held.mapped = av_frame_alloc();
      if (drm == nullptr) throw std::bad_alloc();
      held.mapped->format = AV_PIX_FMT_DRM_PRIME;
      // A map for reading also waits for the decoder.
      if (av_hwframe_map(held.mapped, held.source, AV_HWFRAME_MAP_READ) < 0) {
        throw Error(ZCOPY_ERROR_UNSUPPORTED,
                    std::string("FFmpeg cannot export this handle of '") +
                        av_get_pix_fmt_name(format_of(*held.source)) +
                        "' as a dma-buf; copy the picture with av_hwframe_transfer_data");
      }
    }
    return *reinterpret_cast<const AVDRMFrameDescriptor*>(drm->data[0]);
  }

  FrameLayout in_memory(AVFrame& picture) const {
    FrameLayout layout = detail::layout_in_memory(picture);
    const std::scoped_lock lock(blocks_->mutex);
    for (zcopy_plane_layout& plane : layout.planes) {
      const auto ours = blocks_->by_address.find(static_cast<uint8_t*>(plane.ptr));
      if (ours == blocks_->by_address.end()) continue;
      plane.buffer = ours->second.buffer.get();
      plane.ptr = nullptr;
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

  // Decoders of different sizes take turns, so a size stays until it has long been unused. Still
  // pictures may each have another size, and only the latest few of those stay.
  AVBufferRef* take(size_t bytes, AVCodecContext* context) noexcept try {
    constexpr uint64_t kPatience = 256;
    constexpr uint64_t kPatienceAtFirst = 8;
    const std::scoped_lock lock(sizes_mutex_);
    ++requests_;
    const auto [entry, is_new] = sizes_.try_emplace(bytes);
    Size& size = entry->second;
    size.last_request = requests_;
    size.has_come_back = !is_new;
    if (!size.pool) size.pool.reset(av_buffer_pool_init2(bytes, this, add_block, nullptr));
    for (auto other = sizes_.begin(); other != sizes_.end();) {
      const uint64_t age = requests_ - other->second.last_request;
      if (age > kPatienceAtFirst && !other->second.has_come_back) other->second.pool.reset();
      other = age > kPatience ? sizes_.erase(other) : std::next(other);
    }
    asking_ = context;
    return size.pool ? av_buffer_pool_get(size.pool.get()) : nullptr;
  } catch (const std::exception&) {
    return nullptr;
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
  std::mutex sizes_mutex_;        // Guards the rest.
  std::map<size_t, Size> sizes_;  // By the bytes of a block.
  uint64_t requests_ = 0;
  AVCodecContext* asking_ = nullptr;
};

}  // namespace zcopy::ffmpeg

#endif
