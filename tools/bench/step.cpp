#include "bench/step.hpp"

#include "common/text.hpp"

namespace zcopy::bench {
namespace {

constexpr const char* kSource = R"(
kernel void add_one(global const float* in, global float* out) {
  const size_t i = get_global_id(0);
  float value = in[i];
  // For the benchmark's whole numbers this changes nothing, but the compiler cannot know that.
  for (int n = 0; n < EXTRA_WORK; ++n) value = (value + 0.5f) - 0.5f;
  out[i] = value + 1;
})";

Workspace make_workspace(const std::string& device) {
  WorkspaceOptions options;
  options.device = device.c_str();
  options.kernel_alignment = sizeof(float);
  return Workspace(options);
}

}  // namespace

Rig::Rig(const std::string& device, int extra_work)
    : workspace(make_workspace(device)),
      context(tools::context_of(workspace)),
      queue(tools::queue_of(workspace)),
      kernel(tools::build_program(workspace, kSource, tools::text("-DEXTRA_WORK=", extra_work)),
             "add_one") {}

void verify(const std::string& name, Contender& contender, float seed) {
  const auto input = [seed](size_t i) { return seed + static_cast<float>(i % 8191); };
  contender.write_input([&](std::span<float> in) {
    for (size_t i = 0; i < in.size(); ++i) in[i] = input(i);
  });
  contender.step();
  contender.read_output([&](std::span<const float> out) {
    for (size_t i = 0; i < out.size(); ++i) {
      if (out[i] != input(i) + 1) {
        tools::refuse("'", name, "' gave ", out[i], " at element ", i, " instead of ", input(i) + 1,
                      "; report this with the output of `zcopy probe`");
      }
    }
  });
}

}  // namespace zcopy::bench
