// `zcopy run` with no arguments: the step that turns a camera frame into a network's input, and
// then a short race on the benchmark's kernels.
#include <array>
#include <cmath>
#include <iomanip>

#include "bench/comparison.hpp"
#include "bench/race.hpp"
#include "cli/commands.hpp"
#include "cli/report.hpp"
#include "common/opencl.hpp"
#include "common/text.hpp"

namespace zcopy::cli {
namespace {

constexpr size_t kWidth = 1280;
constexpr size_t kHeight = 720;
constexpr size_t kPixels = kWidth * kHeight;
constexpr size_t kValues = 3 * kPixels;
constexpr size_t kFrames = 8;
constexpr std::array<float, 3> kMean{0.485F, 0.456F, 0.406F};
constexpr std::array<float, 3> kDeviation{0.229F, 0.224F, 0.225F};

constexpr const char* kSource = R"(
kernel void normalise(global const uchar* hwc, global float* chw, float4 scale, float4 shift) {
  const size_t pixel = get_global_id(0), pixels = get_global_size(0);
  chw[pixel] = hwc[3 * pixel] * scale.x + shift.x;
  chw[pixels + pixel] = hwc[3 * pixel + 1] * scale.y + shift.y;
  chw[2 * pixels + pixel] = hwc[3 * pixel + 2] * scale.z + shift.z;
})";

cl_uchar sample(size_t frame, size_t index) {
  return static_cast<cl_uchar>(index * 7 + index / 4099 + frame * 31);
}

void capture(size_t frame, HostVector<cl_uchar>& hwc) {
  for (size_t i = 0; i < kValues; ++i) hwc[i] = sample(frame, i);
}

void verify(size_t frame, const HostVector<float>& chw) {
  for (size_t i = 0; i < kValues; ++i) {
    const size_t channel = i / kPixels;
    const float level = static_cast<float>(sample(frame, 3 * (i % kPixels) + channel)) / 255;
    const float expected = (level - kMean[channel]) / kDeviation[channel];
    if (!(std::abs(chw[i] - expected) < 1e-4F)) {
      tools::refuse(
          "value ", i, " of frame ", frame, " is ", chw[i], " and should be ", expected,
          "; try ZCOPY_FORCE_STAGING=1, and report this with the output of `zcopy probe`");
    }
  }
}

}  // namespace

int run_example(const std::string& device) {
  const Workspace workspace = open_workspace(device);
  const cl::Kernel kernel(tools::build_program(workspace, kSource), "normalise");
  cl_float4 scale{};
  cl_float4 shift{};
  for (size_t channel = 0; channel < 3; ++channel) {
    scale.s[channel] = 1 / (255 * kDeviation[channel]);
    shift.s[channel] = -kMean[channel] / kDeviation[channel];
  }
  const auto normalise = [&](cl_mem from, cl_mem to) {
    tools::launch(workspace.queue(), kernel, kPixels, from, to, scale, shift);
  };

  HostVector<cl_uchar> hwc(kValues);
  HostVector<float> chw(kValues);
  Io io(workspace);
  io.set_input("frame", hwc);
  io.set_output("tensor", chw);
  const auto launch = [&](const Run& run) { normalise(run["frame"], run["tensor"]); };
  const auto step = [&] { io.run(launch); };
  capture(0, hwc);
  print_tuning(io.tune(launch), {{"frame", "frame"}, {"tensor", "tensor"}});
  const zcopy_counters before = workspace.counters();
  for (size_t frame = 0; frame < kFrames; ++frame) {
    capture(frame, hwc);
    step();
    verify(frame, chw);
  }
  std::cout << kFrames << " frames of " << kWidth << "x" << kHeight
            << ", 8-bit HWC to normalised float CHW: all correct\n";
  print_placement("input frame", io.placement("frame"));
  print_placement("output tensor", io.placement("tensor"));
  print_traffic(before, workspace.counters());

  const cl::CommandQueue queue = tools::queue_of(workspace);
  const cl::Buffer from(tools::context_of(workspace), CL_MEM_READ_ONLY, kValues);
  const cl::Buffer to(tools::context_of(workspace), CL_MEM_WRITE_ONLY, kValues * sizeof(float));
  const HostVector<cl_uchar> plain_hwc = hwc;
  HostVector<float> plain_chw(kValues);
  // Which of the two forms is faster differs by driver.
  const auto plain_step = [&](cl_bool read_blocks) {
    queue.enqueueWriteBuffer(from, CL_FALSE, 0, kValues, plain_hwc.data());
    normalise(from(), to());
    queue.enqueueReadBuffer(to, read_blocks, 0, kValues * sizeof(float), plain_chw.data());
    if (read_blocks == CL_FALSE) queue.finish();
  };
  const std::vector<bench::Timing> times =
      bench::race({step, [&] { plain_step(CL_TRUE); }, [&] { plain_step(CL_FALSE); }}, 0.3);
  verify(kFrames - 1, plain_chw);
  const double plain = std::min(times[1].median_us, times[2].median_us);
  std::cout << std::fixed << std::setprecision(0) << "time per frame: " << times[0].median_us
            << " us with zcopy, " << plain << " us with plain write and read ("
            << std::setprecision(2) << plain / times[0].median_us << "x)\n";
  bench::compare_briefly(device);
  return 0;
}

}  // namespace zcopy::cli
