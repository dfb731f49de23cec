// A dense layer, y = x W, through CLBlast on arrays from malloc. The weights are wrapped once and
// stay the device's; each batch is an input.
#include <cmath>
#include <cstdlib>

#include "sample.hpp"

// After zcopy, which chooses the OpenCL version.
#include <clblast_c.h>

namespace {

constexpr size_t kBatch = 8;
constexpr size_t kInputs = 96;
constexpr size_t kOutputs = 48;

auto malloc_floats(size_t count) {
  const auto free_floats = [](float* array) { std::free(array); };
  auto* array = static_cast<float*>(std::calloc(count, sizeof(float)));
  if (array == nullptr) throw std::bad_alloc();
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  return std::unique_ptr<float[], decltype(free_floats)>(array, free_floats);
}

bool is_product(const float* x, const float* w, const float* y) {
  for (size_t i = 0; i < kBatch * kOutputs; ++i) {
    float expected = 0;
    for (size_t k = 0; k < kInputs; ++k) {
      expected += x[i / kOutputs * kInputs + k] * w[k * kOutputs + i % kOutputs];
    }
    if (!(std::abs(y[i] - expected) < 1e-3F)) return false;
  }
  return true;
}

}  // namespace

bool sample() {
  const auto x = malloc_floats(kBatch * kInputs);
  const auto w = malloc_floats(kInputs * kOutputs);
  const auto y = malloc_floats(kBatch * kOutputs);
  for (size_t i = 0; i < kInputs * kOutputs; ++i) w[i] = static_cast<float>(i % 13) / 13 - 0.5F;

  // For matrices this small CLBlast loads at most a float4 at a time from the caller's buffers.
  zcopy::WorkspaceOptions options;
  options.kernel_alignment = 16;
  const zcopy::Workspace workspace(options);
  cl_command_queue queue = workspace.queue();

  const auto weights =
      zcopy::Buffer::wrap(workspace, w.get(), kInputs * kOutputs * sizeof(float), ZCOPY_READ);
  zcopy::Io io(workspace);
  io.set_input("x", x.get(), kBatch * kInputs * sizeof(float));
  io.set_output("y", y.get(), kBatch * kOutputs * sizeof(float));

  bool right = true;
  for (size_t batch = 0; batch < 3; ++batch) {
    for (size_t i = 0; i < kBatch * kInputs; ++i) x[i] = static_cast<float>((i + batch) % 7) / 7;

    zcopy::Run run = io.begin();
    cl_event done = nullptr;
    check_cl(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, kBatch,
                          kOutputs, kInputs, 1, run["x"], 0, kInputs, weights.mem(), 0, kOutputs, 0,
                          run["y"], 0, kOutputs, &queue, &done));
    run.end(zcopy::Event(done));

    right = right && is_product(x.get(), w.get(), y.get());
  }
  CLBlastClearCache();
  std::cout << workspace.device_name() << ": weights " << zcopy_placement_name(weights.placement())
            << ", " << workspace.counters().bytes_copied << " bytes copied by zcopy\n";
  return right;
}
