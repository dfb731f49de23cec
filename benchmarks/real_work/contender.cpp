#include "contender.hpp"

namespace zcopy::real_work {

Contender::Contender(const Work& work, std::string name, Memory memory)
    : name_(std::move(name)),
      input_(allocate_like(work.examples[0].input, memory)),
      output_(allocate_like(work.examples[0].expected, memory)) {
  work.examples[0].input.copyTo(input_);
}

cv::Mat Contender::allocate_like(const cv::Mat& model, Memory memory) {
  if (memory == Memory::kMalloc) {
    return {model.size(), model.type(), from_malloc_.emplace_back(bytes_of(model)).data()};
  }
  return {model.size(), model.type(), from_zcopy_.emplace_back(bytes_of(model)).data()};
}

OnIo::OnIo(const Work& work, const Binding& binding, const Workspace& workspace, Launch launch)
    : Contender(work, binding.name, binding.memory), launch_(std::move(launch)), io_(workspace) {
  io_.set_input("input", input().data, bytes_of(input()));
  io_.set_output("output", output().data, bytes_of(output()));
  if (binding.is_tuned) io_.tune(launch_);
}

std::string OnIo::placement() { return describe(io_.placement("input"), io_.placement("output")); }

size_t bytes_of(const cv::Mat& matrix) { return matrix.total() * matrix.elemSize(); }

std::string describe(const Placement& input, const Placement& output) {
  return std::string("input ") + zcopy_placement_name(input.placement) + ", output " +
         zcopy_placement_name(output.placement);
}

}  // namespace zcopy::real_work
