// The pipeline, and memory that is used once.
#include "support/fixture.hpp"

namespace zcopy::test::pipeline_test {
namespace {

void add_five(const zcopy_chunk& chunk) {
  add(chunk.queue, chunk.mems[0], chunk.mems[1], chunk.items, 5);
}

SUITE_ON_BOTH_QUEUES(Pipelines);

TEST_P(Pipelines, AnyChunkingGivesTheSerialResult) {
  constexpr size_t kCount = 5001;
  for (const size_t chunk_items : {0U, 1024U, 777U}) {
    for (const size_t streams : {1U, 4U}) {
      PipelineOptions options;
      options.chunk_items = chunk_items;
      options.streams = streams;
      Pipeline pipeline(workspace, options);
      const Array x(kCount, 10);
      const Array y(kCount);
      const Array sums(kCount, 100);
      size_t seen = 0;
      pipeline.run({input(x.data()), output(y.data()), {sums.data(), nullptr, 4, ZCOPY_READ_WRITE}},
                   kCount, [&](const zcopy_chunk& chunk) {
                     EXPECT_EQ(chunk.first_item, std::exchange(seen, seen + chunk.items));
                     add_five(chunk);
                     test::add(chunk.queue, chunk.mems[2], chunk.mems[2], chunk.items, 1);
                   });
      EXPECT_EQ(seen, kCount);
      EXPECT_EQ(words(y), ramp(kCount, 15));
      EXPECT_EQ(words(sums), ramp(kCount, 101));
    }
  }
}

TEST_P(Pipelines, WrappedBuffersRunAgainAndInPlaceNothingMoves) {
  constexpr size_t kCount = 4100;
  const Array x(kCount);
  const Array y(kCount);
  const Buffer in = Buffer::wrap(workspace, x, ZCOPY_READ);
  const Buffer out = Buffer::wrap(workspace, y, ZCOPY_OVERWRITE);
  PipelineOptions options;
  options.chunk_items = 1024;
  Pipeline pipeline(workspace, options);
  for (const uint32_t first : {0U, 70U}) {
    if (first != 0) x.fill(first);
    pipeline.run({input<uint32_t>(in), output<uint32_t>(out)}, kCount, add_five);
    EXPECT_EQ(words(y), ramp(kCount, first + 5));
  }
  // Arm's imports may have no sub-buffers, so their chunks are copied.
  const bool lends = out.placement() == ZCOPY_IN_PLACE && out.route() != ZCOPY_ROUTE_ARM_IMPORT;
  EXPECT_EQ(workspace.counters().bytes_downloaded, lends ? 0 : 2 * y.bytes());
}

TEST_P(Pipelines, OneHalfOfABufferFeedsTheOther) {
  const Array array(2048);
  const Buffer whole = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  const Buffer second_half = whole.view(4096, 4096);
  Pipeline(workspace).run(
      {input<uint32_t>(whole), output<uint32_t>(second_half)}, 1024, [](const zcopy_chunk& chunk) {
        // OpenCL forbids a buffer beside its own sub-buffer.
        EXPECT_NE(cl::Buffer(chunk.mems[1], true).getInfo<CL_MEM_ASSOCIATED_MEMOBJECT>()(),
                  chunk.mems[0]);
        add_five(chunk);
      });
  EXPECT_EQ(words(array.part(1024, 1024)), ramp(1024, 5));
}

TEST_P(Pipelines, LaterChunkEndsWhileAnEarlierOneIsInFlight) {
  if (expected_placement() == ZCOPY_IN_PLACE)
    GTEST_SKIP() << "in place, chunks have nothing to overlap";
  const Array x(8192);
  const Array y(8192);
  const cl::CommandQueue base(tools::context_of(workspace), cl::Device(workspace.device(), true),
                              CL_QUEUE_PROFILING_ENABLE);
  PipelineOptions options;
  options.chunk_items = 1024;
  std::optional<Gate> gate;
  std::vector<cl::Event> kernels;
  Pipeline(Workspace::adopt(base()), options)
      .run({input(x.data()), output(y.data())}, x.size(), [&](const zcopy_chunk& chunk) {
        if (kernels.empty()) gate.emplace(chunk.queue);
        kernels.push_back(test::add(chunk.queue, chunk.mems[0], chunk.mems[1], chunk.items, 5));
        if (kernels.size() != 2) return;
        kernels[1].wait();
        gate->open();
      });
  ASSERT_EQ(kernels.size(), 8U);
  EXPECT_LE(kernels[1].getProfilingInfo<CL_PROFILING_COMMAND_END>(),
            kernels[0].getProfilingInfo<CL_PROFILING_COMMAND_START>());
  EXPECT_EQ(words(y), ramp(8192, 5));
}

TEST_P(Pipelines, FailuresStopTheRunAndLeaveItUsable) {
  const Array x(4096);
  const Array y(4096);
  Pipeline pipeline(workspace);
  EXPECT_THROW(pipeline.run({input(x.data()), output(y.data())}, 4096,
                            [](auto&) { throw std::logic_error("mine"); }),
               std::logic_error);
  EXPECT_FAILS(pipeline.run({input(x.data()), output(x.data() + 1)}, 100, add_five),
               ZCOPY_ERROR_OVERLAP, "arrays 0 and 1");
  EXPECT_FAILS(pipeline.run({input(x.data())}, SIZE_MAX / 4, add_five), ZCOPY_ERROR_TOO_LARGE,
               "overflow");
  pipeline.run({input(x.data()), output(x.data())}, 4096, add_five);
  EXPECT_EQ(words(x), ramp(4096, 5));
}

TEST_P(Pipelines, LargeOrdinaryMemoryAndFreshPointers) {
  constexpr size_t kCount = (size_t{13} << 18) + 3;
  const std::array<Array, 2> arrays{Array(kCount, 0, 16), Array(kCount, 0, 16)};
  Pipeline(workspace).run({input(arrays[0].data()), output(arrays[1].data())}, kCount, add_five);
  Io io(workspace);
  for (size_t step = 1; step < 4; ++step) {
    io.set_input("x", arrays[step % 2]);
    io.set_output("y", arrays[1 - step % 2]);
    run_add(io, kCount, 5);
  }
  EXPECT_TRUE(words(arrays[0]) == ramp(kCount, 20));
}

TEST_P(Pipelines, RebindingStagesUntilAPointerStays) {
  const Array x(1024);
  const Array y(1024);
  Io io(workspace);
  io.set_input("x", x);
  for (uint32_t run = 0; run < 10; ++run) {
    if (run < 3) io.set_output("y", y);
    run_add(io, 1024, run);
    EXPECT_EQ(words(y), ramp(1024, run));
    if (run == 2 && expected_placement() == ZCOPY_MIRRORED) {
      EXPECT_THAT(io.placement("y").reason, HasSubstr("rebound so often"));
    }
  }
  EXPECT_EQ(io.placement("y").placement, expected_placement());
}

}  // namespace
}  // namespace zcopy::test::pipeline_test
