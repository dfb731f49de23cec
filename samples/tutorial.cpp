// One loop three times: with plain copies, with your arrays bound, and tuned.
#include <algorithm>

#include "sample.hpp"

namespace {

constexpr size_t kItems = 4096;
constexpr size_t kBytes = kItems * sizeof(float);
constexpr int kFrames = 3;

// Stand-ins for your program's work on the host.
void fill(float* x, int frame) { std::fill_n(x, kItems, static_cast<float>(frame)); }
int wrong_frames = 0;
void use(const float* y, int frame) {
  if (std::count(y, y + kItems, static_cast<float>(2 * frame)) != kItems) ++wrong_frames;
}

void copying(cl_context context, cl_command_queue queue, const Kernel& twice) {
  std::vector<float> x(kItems);
  std::vector<float> y(kItems);
  cl_mem in = clCreateBuffer(context, CL_MEM_READ_ONLY, kBytes, nullptr, nullptr);
  cl_mem out = clCreateBuffer(context, CL_MEM_WRITE_ONLY, kBytes, nullptr, nullptr);
  for (int frame = 0; frame < kFrames; ++frame) {
    fill(x.data(), frame);
    clEnqueueWriteBuffer(queue, in, CL_FALSE, 0, kBytes, x.data(), 0, nullptr, nullptr);
    twice(queue, kItems, in, out);
    clEnqueueReadBuffer(queue, out, CL_TRUE, 0, kBytes, y.data(), 0, nullptr, nullptr);
    use(y.data(), frame);
  }
  clReleaseMemObject(in);
  clReleaseMemObject(out);
}

void bound(cl_command_queue queue, const Kernel& twice) {
  const auto workspace = zcopy::Workspace::adopt(queue);
  zcopy::HostVector<float> x(kItems);
  zcopy::HostVector<float> y(kItems);
  zcopy::Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  for (int frame = 0; frame < kFrames; ++frame) {
    fill(x.data(), frame);
    io.run([&](auto& run) { twice(queue, kItems, run["x"], run["y"]); });
    use(y.data(), frame);
  }

  const zcopy::Placement where = io.placement("y");
  std::cout << zcopy_placement_name(where.placement) << ": " << where.reason << '\n';
}

zcopy::Tuning tuned(cl_command_queue queue, const Kernel& twice) {
  const auto workspace = zcopy::Workspace::adopt(queue);
  zcopy::HostVector<float> x(kItems);
  zcopy::HostVector<float> y(kItems);
  zcopy::Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  const auto step = [&](auto& run) { twice(queue, kItems, run["x"], run["y"]); };
  fill(x.data(), 0);
  zcopy::Tuning tuning = io.tune(step);
  for (int frame = 0; frame < kFrames; ++frame) {
    fill(x.data(), frame);
    io.run(step);
    use(y.data(), frame);
  }
  return tuning;
}

// A later start of the program, which has stored what tuning found.
void started_again(cl_command_queue queue, const Kernel& twice, const zcopy::Tuning& tuning) {
  const auto workspace = zcopy::Workspace::adopt(queue);
  zcopy::HostVector<float> x(kItems);
  zcopy::HostVector<float> y(kItems);
  zcopy::Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  io.set_placements(tuning.placements);
  fill(x.data(), 1);
  io.run([&](auto& run) { twice(queue, kItems, run["x"], run["y"]); });
  use(y.data(), 1);
}

}  // namespace

bool sample() {
  const zcopy::Workspace workspace;
  const Kernel twice(workspace, R"(
    kernel void twice(global const float* x, global float* y) {
      y[get_global_id(0)] = 2 * x[get_global_id(0)];
    })");
  std::cout << workspace.device_name() << '\n';
  copying(workspace.context(), workspace.queue(), twice);
  bound(workspace.queue(), twice);
  const zcopy::Tuning tuning = tuned(workspace.queue(), twice);
  started_again(workspace.queue(), twice, tuning);
  return wrong_frames == 0;
}
