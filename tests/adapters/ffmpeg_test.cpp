// The pool of zcopy/ffmpeg.hpp, against the same decoders on FFmpeg's own memory.
#include <malloc.h>

#include <deque>
#include <filesystem>

#include "adapters/pictures.hpp"

namespace zcopy::test::ffmpeg_test {
namespace {

using Packet = AvOwner<AVPacket, av_packet_free>;
using Codec = AvOwner<AVCodecContext, avcodec_free_context>;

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

TEST_F(Ffmpeg, DecodersOfManySizesShareAPoolAndKeepTheirBlocks) {
  std::vector<std::vector<Packet>> clips;
  std::vector<Decoder> decoders;
  for (int i = 1; i <= 12; ++i) {
    clips.push_back(encoded("mpeg4", 64, 32 * i, 30));
    decoders.emplace_back(AV_CODEC_ID_MPEG4, &pool, 1);
  }
  // A handle that is kept cannot be taken for a later one.
  std::map<cl_mem, cl::Buffer> blocks;
  for (size_t packet = 0; packet < 30; ++packet) {
    for (size_t i = 0; i < clips.size(); ++i) {
      decoders[i].decode(clips[i][packet].get(), [&](const AVFrame& picture) {
        const ffmpeg::Frame frame = pool.frame(picture);
        blocks.emplace(frame->plane(0).mem, cl::Buffer(frame->plane(0).mem, true));
      });
    }
  }
  EXPECT_THAT(blocks.size(), ::testing::AllOf(::testing::Ge(2 * 12U), ::testing::Le(6 * 12U)));
}

TEST_F(Ffmpeg, BlocksOfSizesThatDoNotComeBackAreFreed) {
  static std::atomic<int> freed{0};
  freed = 0;
  for (int i = 1; i <= 20; ++i) {
    Decoder decoder(AV_CODEC_ID_MPEG4, &pool, 1);
    std::vector<Packet> still = encoded("mpeg4", 64, 32 * i, 1);
    still.emplace_back();
    for (const Packet& packet : still) {
      decoder.decode(packet.get(), [&](const AVFrame& picture) {
        clSetMemObjectDestructorCallback(
            pool.frame(picture)->plane(0).mem, [](cl_mem, void*) { ++freed; }, nullptr);
      });
    }
  }
  EXPECT_TRUE(eventually([] { return freed >= 10; }));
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
