// One kernel on all the queues of a ring or a pipeline. Without the quirk shared-kernel-state, most
// runs of these corrupt the heap on Mesa 26.2's llvmpipe.
#include <deque>

#include "support/fixture.hpp"

namespace zcopy::test::one_kernel_test {
namespace {

constexpr size_t kCount = 1024;
constexpr size_t kQueues = 4;
constexpr uint32_t kLaunches = 100;

void add_often(cl_command_queue queue, cl_mem mem) {
  cl::Kernel kernel = kernel_named("add");
  kernel.setArg(0, sizeof(cl_mem), &mem);
  kernel.setArg(1, sizeof(cl_mem), &mem);
  kernel.setArg(2, cl_uint{1});
  for (uint32_t i = 0; i < kLaunches; ++i)
    cl::CommandQueue(queue, true).enqueueNDRangeKernel(kernel, cl::NullRange, kCount);
}

SUITE_ON_BOTH_QUEUES(OneKernel);

TEST_P(OneKernel, OnEverySlotOfARing) {
  std::deque<Array> arrays;
  Ring ring(workspace, kQueues);
  for (size_t i = 0; i < kQueues; ++i) {
    Slot& slot = ring.take();
    slot.io.set_inout("x", arrays.emplace_back(kCount));
    ring.submit([&](const auto& run) { add_often(slot.queue(), run["x"]); });
  }
  while (ring.pending() > 0) ring.collect();
  for (const Array& array : arrays) EXPECT_EQ(words(array), ramp(kCount, kLaunches));
}

TEST_P(OneKernel, OnEveryChunkOfAPipeline) {
  // It is not aligned, so that no device takes it in place.
  const Array array(kQueues * kCount, 0, 4);
  PipelineOptions options;
  options.chunk_items = kCount;
  Pipeline(workspace, options)
      .run({{array.data(), nullptr, 4, ZCOPY_READ_WRITE}}, array.size(),
           [](const zcopy_chunk& chunk) { add_often(chunk.queue, chunk.mems[0]); });
  EXPECT_EQ(words(array), ramp(array.size(), kLaunches));
}

}  // namespace
}  // namespace zcopy::test::one_kernel_test
