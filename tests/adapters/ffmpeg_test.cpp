// zcopy/ffmpeg.hpp, against the same decoders on FFmpeg's own memory.
#include <malloc.h>

#include <deque>
#include <filesystem>

#include "support/planes.hpp"
#include "video_file.hpp"

namespace zcopy::test::ffmpeg_test {
namespace {

using Picture = AvOwner<AVFrame, av_frame_free>;
using Packet = AvOwner<AVPacket, av_packet_free>;
using Codec = AvOwner<AVCodecContext, avcodec_free_context>;

void require(int code) {
  if (code < 0) throw std::runtime_error(av_message(code));
}

// Stripes that move, so that a frame is mostly predicted from others.
Picture picture_of(AVPixelFormat format, int width, int height, int time) {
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

std::vector<Packet> encoded(const char* name, int width, int height, int count) {
  const AVCodec* codec = avcodec_find_encoder_by_name(name);
  const Codec encoder(avcodec_alloc_context3(codec));
  encoder->width = width;
  encoder->height = height;
  encoder->pix_fmt = AV_PIX_FMT_YUV420P;
  encoder->time_base = {1, 25};
  encoder->max_b_frames = 2;
  require(avcodec_open2(encoder.get(), codec, nullptr));
  std::vector<Packet> packets;
  for (int time = 0; time <= count; ++time) {
    require(avcodec_send_frame(
        encoder.get(),
        time < count ? picture_of(encoder->pix_fmt, width, height, time).get() : nullptr));
    while (avcodec_receive_packet(encoder.get(), packets.emplace_back(av_packet_alloc()).get()) >=
           0) {
    }
    packets.pop_back();
  }
  return packets;
}

class Decoder {
 public:
  Decoder(AVCodecID id, ffmpeg::FramePool* pool, int threads)
      : context_(avcodec_alloc_context3(avcodec_find_decoder(id))) {
    context_->thread_count = threads;
    if (pool != nullptr) pool->attach(*context_);
    require(avcodec_open2(context_.get(), nullptr, nullptr));
  }

  void decode(const AVPacket* packet, const std::function<void(const AVFrame&)>& take) {
    require(avcodec_send_packet(context_.get(), packet));
    while (avcodec_receive_frame(context_.get(), picture_.get()) >= 0) take(*picture_);
  }

 private:
  Codec context_;
  Picture picture_{av_frame_alloc()};
};

// All planes, with no padding, and with one added to each byte.
Bytes packed_plus_one(const AVFrame& picture) {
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

TEST_F(Ffmpeg, DecodersGoOnWhileTheirFramesAreInFlightAndWhenTheSizeChanges) {
  for (const auto& [name, id] :
       {std::pair("libx264", AV_CODEC_ID_H264), {"mpeg4", AV_CODEC_ID_MPEG4}}) {
    SCOPED_TRACE(name);
    std::vector<Packet> packets = encoded(name, 98, 66, 12);
    std::ranges::move(encoded(name, 200, 120, 12), std::back_inserter(packets));
    packets.emplace_back();
    for (const int threads : {1, 3}) {
      std::deque<Bytes> expected;
      Decoder plain(id, nullptr, threads);
      for (const Packet& packet : packets)
        plain.decode(packet.get(),
                     [&](const AVFrame& picture) { expected.push_back(packed_plus_one(picture)); });
      ASSERT_GE(expected.size(), 22U);

      std::array<ffmpeg::Frame, 3> frames;
      std::array<Bytes, 3> results;
      Ring ring(workspace, 3, [&](Slot& slot, const Error* error) {
        ASSERT_EQ(error, nullptr);
        ASSERT_EQ(results[slot.index()], expected.front()) << "step " << slot.step();
        expected.pop_front();
        slot.io.unbind("result");
      });
      Decoder decoder(id, &pool, threads);
      for (const Packet& packet : packets) {
        decoder.decode(packet.get(), [&](const AVFrame& picture) {
          Slot& slot = ring.take();
          const Frame& frame = frames[slot.index()] = pool.frame(picture);
          EXPECT_EQ(frame.plane(0).mem, frame.plane(2).mem);
          EXPECT_EQ(frame.placement().placement, expected_placement());
          results[slot.index()].resize(packed_bytes(frame));
          slot.io.set_input("frame", frame);
          slot.io.set_output("result", results[slot.index()]);
          ring.submit([&](auto& run) { pack(slot.queue(), frame, run["result"]); });
        });
      }
      ring.wait();
      EXPECT_EQ(expected.size(), 0U);
    }
  }
}

TEST_F(Ffmpeg, PublishingADecodedFrameNeverWaits) {
  if (expected_placement() == ZCOPY_STAGED) GTEST_SKIP() << "staging may block";
  std::vector<ffmpeg::Frame> frames;
  Decoder decoder(AV_CODEC_ID_MPEG4, &pool, 1);
  Io io(workspace);
  for (const Packet& packet : encoded("mpeg4", 64, 48, 9)) {
    decoder.decode(packet.get(), [&](const AVFrame& picture) {
      const uint64_t waits = workspace.counters().waits;
      io.set_input("frame", frames.emplace_back(pool.frame(picture)));
      io.begin().end_async();
      EXPECT_EQ(workspace.counters().waits, waits);
      io.wait();
    });
  }
  EXPECT_GE(frames.size(), 6U);
}

TEST_F(Ffmpeg, AnyPictureInMemoryBecomesAFrame) {
  for (const AVPixelFormat format :
       {AV_PIX_FMT_NV12, AV_PIX_FMT_NV21, AV_PIX_FMT_P010, AV_PIX_FMT_YUYV422, AV_PIX_FMT_GRAY8,
        AV_PIX_FMT_RGB24, AV_PIX_FMT_YUV422P10, AV_PIX_FMT_YUVA420P, AV_PIX_FMT_GBRP,
        AV_PIX_FMT_PAL8, AV_PIX_FMT_MONOBLACK}) {
    SCOPED_TRACE(av_get_pix_fmt_name(format));
    const Picture picture = picture_of(format, 36, 11, 0);
    EXPECT_EQ(through_kernel(pool.frame(*picture)), packed_plus_one(*picture));
    // As the vflip filter leaves it.
    picture->data[0] += 10 * picture->linesize[0];
    picture->linesize[0] *= -1;
    EXPECT_EQ(through_kernel(pool.frame(*picture)), packed_plus_one(*picture));
  }
}

TEST_F(Ffmpeg, CropThatWasNotAppliedIsHonoured) {
  const Picture picture = picture_of(AV_PIX_FMT_NV12, 36, 12, 0);
  picture->crop_left = picture->crop_bottom = 2;
  const Bytes seen = through_kernel(pool.frame(*picture));
  require(av_frame_apply_cropping(picture.get(), AV_FRAME_CROP_UNALIGNED));
  EXPECT_EQ(seen, packed_plus_one(*picture));
}

TEST_F(Ffmpeg, DrmPictureIsImportedAndOtherHandlesAreRefused) {
  const MemoryFile file(pattern(4096, 1));
  const Picture picture(av_frame_alloc());
  EXPECT_THROW(pool.frame(*picture), Error);
  picture->format = AV_PIX_FMT_DRM_PRIME;
  picture->width = 64;
  picture->height = 32;
  picture->buf[0] = av_buffer_allocz(sizeof(AVDRMFrameDescriptor));
  picture->data[0] = picture->buf[0]->data;
  auto& parts = *reinterpret_cast<AVDRMFrameDescriptor*>(picture->data[0]);
  parts = {
      1, {{file.fd, 4096, 0}}, 1, {{MKTAG('N', 'V', '1', '2'), 2, {{0, 0, 64}, {0, 2048, 64}}}}};
  const Bytes all = bumped(pattern(4096, 1), 1);
  EXPECT_EQ(through_kernel(pool.frame(*picture)), Bytes(all.begin(), all.begin() + 3072));
  parts.objects[0].format_modifier = 0x0700000000000004;
  EXPECT_FAILS(pool.frame(*picture), ZCOPY_ERROR_UNSUPPORTED, "SAND");
  picture->format = AV_PIX_FMT_VAAPI;
  EXPECT_THAT([&] { pool.frame(*picture); }, ::testing::ThrowsMessage<Error>(HasSubstr("'vaapi'")));
}

TEST_F(Ffmpeg, LongStreamKeepsMemoryAndDescriptorsFlat) {
  const std::array clips{encoded("mpeg4", 32, 32, 50), encoded("mpeg4", 64, 48, 50)};
  Decoder decoder(AV_CODEC_ID_MPEG4, &pool, 2);
  Bytes result(64 * 48 * 3 / 2);
  Io io(workspace);
  io.set_output("result", result);
  cl::Kernel kernel = kernel_named("add");
  size_t frames = 0;
  const auto usage_at = [&](size_t wanted) {
    // The size changes after every 1,000 packets.
    for (size_t pass = 0; frames < wanted || pass % 40 != 0; ++pass) {
      for (const Packet& packet : clips[pass / 20 % 2]) {
        decoder.decode(packet.get(), [&](const AVFrame& picture) {
          const ffmpeg::Frame frame = pool.frame(picture);
          io.set_input("frame", frame);
          io.run([&](auto& run) {
            tools::launch(queue(), kernel, 1, run["frame"], run["result"], cl_uint{0});
          });
          ASSERT_EQ(result[0], picture.data[0][0]);
          ++frames;
        });
      }
    }
    const struct mallinfo2 heap = mallinfo2();
    return std::pair(heap.uordblks + heap.hblkhd,
                     std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}));
  };
  const auto warm = usage_at(4000);
  const auto end = usage_at(100000);
  std::cout << frames << " frames; heap bytes: " << warm.first << " to " << end.first << '\n';
  EXPECT_LT(end.first, warm.first + 200000);
  EXPECT_EQ(end.second, warm.second);
}

}  // namespace
}  // namespace zcopy::test::ffmpeg_test
