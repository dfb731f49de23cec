// Prints the brightness of each frame of a video. FFmpeg decodes on several threads, straight into
// memory that the kernel reads.
#include "brightness.hpp"
#include "video_file.hpp"

static void play(const char* path) {
  constexpr size_t kSlots = 3;
  const zcopy::Workspace workspace;
  Brightness brightness(workspace, kSlots);
  zcopy::ffmpeg::FramePool pool(workspace);
  VideoFile video(path, [&](AVCodecContext& decoder) {
    pool.attach(decoder);
    decoder.thread_count = 3;
  });

  std::array<zcopy::ffmpeg::Frame, kSlots> in_flight;
  zcopy::Ring ring(workspace, kSlots, [&](zcopy::Slot& slot, const zcopy::Error* error) {
    if (error != nullptr) throw *error;
    std::cout << "frame " << slot.step() << ": " << brightness.mean(slot) << '\n';
    in_flight[slot.index()] = {};
  });
  while (const AVFrame* picture = video.next()) {
    zcopy::ffmpeg::Frame& frame = in_flight[ring.take().index()];
    frame = pool.frame(*picture);
    brightness.submit(ring, frame);
  }
  ring.wait();
  std::cout << workspace.device_name() << ": " << workspace.counters().bytes_uploaded
            << " bytes uploaded\n";
}

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::runtime_error("usage: sample_video FILE");
    play(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
