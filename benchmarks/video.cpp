// A video's frames through a kernel: zcopy beside write and read, and beside FFmpeg's own filters.
#include "video.hpp"

#include <CLI/CLI.hpp>
#include <iomanip>
#include <iostream>

#include "bench/race.hpp"

namespace zcopy::bench {
namespace {

constexpr const char* kInvertRows = R"(
  kernel void invert(global const uchar* from, int from_offset, int from_pitch,
                     global uchar* to, int to_offset, int to_pitch) {
    const int x = 16 * get_global_id(0), y = get_global_id(1);
    *(global uint4*)(to + to_offset + y * to_pitch + x) =
        ~*(global const uint4*)(from + from_offset + y * from_pitch + x);
  })";
constexpr int kFramesInATurn = 12;

// The planes of an NV12 or I420 picture.
struct Planes {
  explicit Planes(const AVFrame& picture)
      : nv12(picture.format == AV_PIX_FMT_NV12), width(picture.width), height(picture.height) {}

  int count() const { return nv12 ? 2 : 3; }
  int row_bytes(int plane) const { return plane == 0 || nv12 ? width : width / 2; }
  int rows(int plane) const { return plane == 0 ? height : height / 2; }
  size_t bytes(int plane) const { return static_cast<size_t>(row_bytes(plane)) * rows(plane); }

  bool nv12;
  int width;
  int height;
};

// The file's pictures for ever, or with no decoding four NV12 pictures of their size in turn.
class Source {
 public:
  Source(const std::string& path, bool decodes, ffmpeg::FramePool* pool)
      : file_(path, [&](AVCodecContext& decoder) {
          decoder_ = &decoder;
          if (pool != nullptr) pool->attach(decoder);
        }) {
    const AVFrame& first = next();
    if (first.format != AV_PIX_FMT_YUV420P || first.width % 32 != 0 || first.height % 2 != 0)
      throw std::runtime_error("give a yuv420p video whose width is a multiple of 32");
    // FFmpeg takes the pitches from the decoder, which has then done its work.
    if (!decodes) decoder_->pix_fmt = AV_PIX_FMT_NV12;
    for (int i = 0; i < 4 && !decodes; ++i) {
      AVFrame& made = *kept_.emplace_back(av_frame_alloc());
      made.format = AV_PIX_FMT_NV12;
      made.width = first.width;
      made.height = first.height;
      if (decoder_->get_buffer2(decoder_, &made, 0) < 0) throw std::bad_alloc();
      for (int plane = 0; plane < 2; ++plane) {
        for (int at = 0; at < made.linesize[plane] * Planes(made).rows(plane); ++at)
          made.data[plane][at] = static_cast<uint8_t>(at % 251 + i);
      }
    }
  }

  const AVFrame& next() {
    if (!kept_.empty()) return *kept_[turn_++ % kept_.size()];
    if (const AVFrame* picture = file_.next()) return *picture;
    file_.rewind();
    return *file_.next();
  }

 private:
  AVCodecContext* decoder_ = nullptr;
  VideoFile file_;
  std::vector<Picture> kept_;
  size_t turn_ = 0;
};

struct Device {
  cl::Kernel build(const char* source) const {
    return {cl::Program(context, source, true), "invert"};
  }
  static void launch(cl_command_queue queue, const cl::Kernel& kernel, size_t across, size_t down) {
    cl::CommandQueue(queue, true).enqueueNDRangeKernel(kernel, {}, {across, down});
  }

  Workspace workspace;
  cl::Context context{workspace.context(), true};
  cl::CommandQueue queue{workspace.queue(), true};
  cl::Kernel on_rows = build(kInvertRows);
  cl::Kernel on_images = build(kInvertImage);
};

// Plain device buffers. Without copies it is the kernel alone.
class Copying final : public VideoStep {
 public:
  Copying(Device& device, const AVFrame& like, bool copies)
      : device_(device), planes_(like), copies_(copies) {
    for (int i = 0; i < planes_.count(); ++i) {
      from_.emplace_back(device.context, CL_MEM_READ_ONLY, size_of(like, i));
      to_.emplace_back(device.context, CL_MEM_WRITE_ONLY, planes_.bytes(i));
      result_.emplace_back(planes_.bytes(i));
      device.queue.enqueueWriteBuffer(from_[i], CL_TRUE, 0, size_of(like, i), like.data[i]);
    }
  }

  void take(const AVFrame& picture) override {
    const cl::CommandQueue& queue = device_.queue;
    for (int i = 0; i < planes_.count(); ++i) {
      if (copies_)
        queue.enqueueWriteBuffer(from_[i], CL_FALSE, 0, size_of(picture, i), picture.data[i]);
      cl::Kernel& kernel = device_.on_rows;
      kernel.setArg(0, from_[i]);
      kernel.setArg(1, 0);
      kernel.setArg(2, picture.linesize[i]);
      kernel.setArg(3, to_[i]);
      kernel.setArg(4, 0);
      kernel.setArg(5, planes_.row_bytes(i));
      Device::launch(queue(), kernel, planes_.row_bytes(i) / 16, planes_.rows(i));
      if (copies_)
        queue.enqueueReadBuffer(to_[i], CL_FALSE, 0, planes_.bytes(i), result_[i].data());
    }
    queue.finish();
  }

  void read_result(const std::function<void(const Rows&)>& read) override {
    if (copies_)
      read([&](int i, int row) {
        return &result_[i][static_cast<size_t>(row) * planes_.row_bytes(i)];
      });
  }

 private:
  size_t size_of(const AVFrame& picture, int plane) const {
    return static_cast<size_t>(picture.linesize[plane]) * planes_.rows(plane);
  }

  Device& device_;
  Planes planes_;
  bool copies_;
  std::vector<cl::Buffer> from_;
  std::vector<cl::Buffer> to_;
  std::vector<std::vector<uint8_t>> result_;
};

// The loop of the video sample. With one slot it waits for each frame.
class OnFrames final : public VideoStep {
 public:
  OnFrames(Device& device, ffmpeg::FramePool& pool, const AVFrame& like, size_t slots, bool images)
      : device_(device),
        pool_(pool),
        planes_(like),
        images_(images),
        steps_(slots),
        ring_(device.workspace, slots, [](Slot&, const Error* error) {
          if (error != nullptr) throw *error;
        }) {
    for (Slot& slot : ring_) {
      Step& step = steps_[slot.index()];
      step.memory.resize(planes_.bytes(0) * 3 / 2);
      FrameLayout layout(planes_.nv12 ? ZCOPY_PIXELS_NV12 : ZCOPY_PIXELS_I420, like.width,
                         like.height);
      layout.planes[0].ptr = step.memory.data();
      layout.as_images = images ? 1 : 0;
      step.result = Frame(device.workspace, layout, ZCOPY_WRITE);
      slot.io.set_output("result", step.result);
    }
  }

  void take(const AVFrame& picture) override {
    Slot& slot = ring_.take();
    Step& step = *(last_ = &steps_[slot.index()]);
    step.given = pool_.frame(picture, images_);
    slot.io.set_input("frame", step.given);
    ring_.submit([&](auto&) {
      for (int i = 0; i < planes_.count(); ++i)
        launch(slot, step.given->plane(i), step.result.plane(i), i);
    });
    if (steps_.size() == 1) ring_.wait();
  }

  void read_result(const std::function<void(const Rows&)>& read) override {
    ring_.wait();
    const FrameMap map = last_->result.map(ZCOPY_READ);
    read([&](int plane, int row) { return map.row(plane, row); });
  }

 private:
  struct Step {
    HostVector<uint8_t> memory;
    Frame result;
    ffmpeg::Frame given;
  };

  void launch(const Slot& slot, const zcopy_plane& from, const zcopy_plane& to, int index) {
    cl::Kernel& kernel = images_ ? device_.on_images : device_.on_rows;
    if (images_) {
      kernel.setArg(0, sizeof(cl_mem), &to.mem);
      kernel.setArg(1, 0U);
      kernel.setArg(2, sizeof(cl_mem), &from.mem);
      return Device::launch(slot.queue(), kernel, planes_.width / (index == 0 ? 1 : 2), from.rows);
    }
    cl_uint next = 0;
    for (const zcopy_plane* plane : {&from, &to}) {
      kernel.setArg(next++, sizeof(cl_mem), &plane->mem);
      kernel.setArg(next++, static_cast<cl_int>(plane->offset));
      kernel.setArg(next++, static_cast<cl_int>(plane->pitch));
    }
    Device::launch(slot.queue(), kernel, from.row_bytes / 16, from.rows);
  }

  Device& device_;
  ffmpeg::FramePool& pool_;
  Planes planes_;
  bool images_;
  std::vector<Step> steps_;
  Step* last_ = nullptr;
  Ring ring_;
};

struct Entrant {
  const char* name;
  bool uses_pool;
  std::function<std::unique_ptr<VideoStep>(const AVFrame&)> make;
  std::unique_ptr<Source> source{};
  std::unique_ptr<VideoStep> step{};

  void verify() const {
    const AVFrame& picture = source->next();
    const Planes planes(picture);
    step->take(picture);
    step->read_result([&](const Rows& result) {
      for (int i = 0; i < planes.count(); ++i) {
        for (int y = 0; y < planes.rows(i); ++y) {
          const uint8_t* given = picture.data[i] + ptrdiff_t{y} * picture.linesize[i];
          if (!std::equal(given, given + planes.row_bytes(i), result(i, y),
                          [](int a, int b) { return a + b == 255; }))
            throw std::logic_error(std::string(name) + " gave a wrong result");
        }
      }
    });
  }
};

void compare_on(Device& device, const std::string& path, bool decodes, double seconds) {
  ffmpeg::FramePool pool(device.workspace);
  const auto copying = [&](bool copies) {
    return [&, copies](const AVFrame& like) {
      return std::make_unique<Copying>(device, like, copies);
    };
  };
  const auto on_frames = [&](size_t slots, bool images) {
    return [&, slots, images](const AVFrame& like) {
      return std::make_unique<OnFrames>(device, pool, like, slots, images);
    };
  };
  std::array<Entrant, 6> entrants{
      {{"kernel alone", false, copying(false)},
       {"write and read", false, copying(true)},
       {"zcopy", true, on_frames(1, false)},
       {"zcopy, three in flight", true, on_frames(3, false)},
       {"FFmpeg's filters, on images", false,
        [&](const AVFrame& like) { return ffmpeg_filters(device.workspace, like); }},
       {"zcopy, on images", true, on_frames(1, true)}}};
  const auto moved = [&] {
    const zcopy_counters counters = device.workspace.counters();
    return counters.bytes_copied + counters.bytes_uploaded + counters.bytes_downloaded;
  };

  std::cout
      << (decodes ? "I420 with decoding" : "NV12 with no decoding")
      << ": microseconds a frame, noise, times the kernel alone, and bytes that zcopy moved\n";
  std::vector<Entrant*> racing;
  std::vector<std::function<void()>> turns;
  for (Entrant& entrant : entrants) {
    entrant.source = std::make_unique<Source>(path, decodes, entrant.uses_pool ? &pool : nullptr);
    try {
      entrant.step = entrant.make(entrant.source->next());
    } catch (const std::runtime_error& error) {
      std::cout << "  " << entrant.name << " cannot run: " << error.what() << '\n';
      continue;
    }
    entrant.verify();
    racing.push_back(&entrant);
    turns.emplace_back([&entrant] {
      for (int i = 0; i < kFramesInATurn; ++i) entrant.step->take(entrant.source->next());
      entrant.step->read_result([](const Rows&) {});
    });
  }
  const std::vector<Timing> timings = race(turns, seconds);
  for (size_t i = 0; i < racing.size(); ++i) {
    const uint64_t before = moved();
    racing[i]->verify();
    std::cout << "  " << std::left << std::setw(30) << racing[i]->name << std::right << std::fixed
              << std::setprecision(0) << std::setw(8) << timings[i].median_us / kFramesInATurn
              << std::setw(4) << 100 * timings[i].noise << '%' << std::setprecision(2)
              << std::setw(8) << timings[i].median_us / timings[0].median_us << std::setw(11)
              << moved() - before << std::endl;
  }
}

}  // namespace
}  // namespace zcopy::bench

int main(int argc, char** argv) {
  std::string path;
  double seconds = 10;
  CLI::App app("A video's frames through a kernel. ZCOPY_DEVICE picks the device.");
  app.add_option("file", path, "A yuv420p video")->required();
  app.add_option("--seconds", seconds, "How long each of the two races takes");
  CLI11_PARSE(app, argc, argv);
  try {
    av_log_set_level(AV_LOG_FATAL);
    zcopy::bench::Device device;
    std::cout << "device: " << device.workspace.device_name() << '\n';
    for (const bool decodes : {true, false})
      zcopy::bench::compare_on(device, path, decodes, seconds);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
