// zcopy on drivers that the test layer imitates.
#include "support/fixture.hpp"

namespace zcopy::test {
namespace {

constexpr size_t kCount = 1024;

class Quirks : public OnQueue {
 protected:
  void TearDown() override {
    layer()->copies = Copies::kNone;
    layer()->max_allocation = 0;
    layer()->max_pinned = UINT64_MAX;
  }

  void imitate(Copies copies) {
    layer()->copies = copies;
    workspace = Workspace::adopt(queue());
  }

  // Checks the bytes of two runs, and returns the placement.
  Placement run_twice(size_t count, size_t offset) {
    const Array array(count, 1, offset);
    Io io(workspace);
    io.set_input("x", array);
    io.set_output("y", array);
    run_add(io, count, 4);
    EXPECT_EQ(words(array), ramp(count, 5));
    array.fill(50);
    run_add(io, count, 4);
    EXPECT_EQ(words(array), ramp(count, 54));
    return io.placement("y");
  }
};

// The control: this is the bug that zcopy exists to prevent, and the layer must show it.
TEST_F(Quirks, RawOutputThatIsMappedOnceGoesStale) {
  for (const Copies copies : {Copies::kNone, Copies::kAll}) {
    imitate(copies);
    const Array array(kCount);
    const cl::Buffer raw(tools::context_of(workspace), CL_MEM_USE_HOST_PTR, array.bytes(),
                         array.data());
    void* mapped = queue.enqueueMapBuffer(raw, CL_TRUE, CL_MAP_WRITE, 0, array.bytes());
    add(raw(), raw(), kCount, 1);
    Words read(kCount);
    queue.enqueueReadBuffer(raw, CL_TRUE, 0, array.bytes(), read.data());
    EXPECT_EQ(read, ramp(kCount, 1));
    EXPECT_EQ(words(array), ramp(kCount, copies == Copies::kAll ? 0 : 1));
    queue.enqueueUnmapMemObject(raw, mapped);
    queue.finish();
  }
}

TEST_F(Quirks, ClaimOfUnifiedMemoryIsNotTrusted) {
  imitate(Copies::kAll);
  cl_bool unified = CL_FALSE;
  clGetDeviceInfo(workspace.device(), CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof unified, &unified,
                  nullptr);
  ASSERT_EQ(unified, cl_bool{CL_TRUE});
  EXPECT_EQ(run_twice(4096, 0).placement, ZCOPY_MIRRORED);
}

TEST_F(Quirks, InputsStayInPlaceWhereOnlyReadOnlyBuffersAreCopied) {
  imitate(Copies::kReadOnlyUnlessAligned);
  const Array array(2 * kCount, 0, 16);
  BufferOptions options;
  options.kernel_alignment = 16;
  {
    const Buffer input = Buffer::wrap(workspace, array, ZCOPY_READ, options);
    EXPECT_EQ(input.placement(), ZCOPY_IN_PLACE);
    array[0] = 77;  // Only a buffer that is truly in place sees this.
    uint32_t seen = 0;
    queue.enqueueReadBuffer(cl::Buffer(input.mem(), true), CL_TRUE, 0, sizeof seen, &seen);
    EXPECT_EQ(seen, 77U);
  }
  const cl::Buffer theirs(tools::context_of(workspace), CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR,
                          array.bytes(), array.data());
  EXPECT_EQ(Buffer::adopt(workspace, theirs()).placement(), ZCOPY_MIRRORED);
}

TEST_F(Quirks, SilentCopyOfOddMemoryIsReportedWithItsFix) {
  imitate(Copies::kUnlessAligned);
  EXPECT_EQ(run_twice(1024, 0).placement, ZCOPY_IN_PLACE);
  EXPECT_EQ(run_twice(1024, 64).placement, ZCOPY_STAGED);
  for (const auto& [count, offset] :
       {std::pair(1025U, 0U), {1024U, 4U}, {1024U, 32U}, {1025U, 64U}}) {
    const Placement where = run_twice(count, offset);
    EXPECT_EQ(where.placement, ZCOPY_MIRRORED);
    EXPECT_THAT(where.reason, HasSubstr("zcopy_host_allocate"));
  }
}

TEST_F(Quirks, CopyAtTheFirstLaunchIsFound) {
  imitate(Copies::kAtFirstLaunch);
  EXPECT_EQ(run_twice(kCount, 0).placement, ZCOPY_MIRRORED);
}

TEST_F(Quirks, SmallAllocationLimitIsExact) {
  layer()->max_allocation = 65536;
  imitate(Copies::kAll);
  EXPECT_EQ(run_twice(16384, 0).placement, ZCOPY_MIRRORED);
  EXPECT_FAILS(run_twice(16385, 0), ZCOPY_ERROR_TOO_LARGE,
               "65540 bytes are more than the limit of 65536");
}

TEST_F(Quirks, FailedPinningFallsBackAndSaysSo) {
  layer()->max_pinned = 16384;
  const Placement where = run_twice(8192, 0);
  EXPECT_EQ(where.placement, ZCOPY_STAGED);
  EXPECT_THAT(where.reason, HasSubstr("CL_MEM_OBJECT_ALLOCATION_FAILURE"));
}

TEST_F(Quirks, PipelineTakesDataPastTheAllocationLimit) {
  layer()->max_allocation = 65536;
  for (const Copies copies : {Copies::kNone, Copies::kAll}) {
    imitate(copies);
    const Array array(100001);
    Pipeline(workspace).run(
        {{array.data(), nullptr, 4, ZCOPY_READ_WRITE}}, array.size(),
        [](auto& chunk) { test::add(chunk.queue, chunk.mems[0], chunk.mems[0], chunk.items, 1); });
    EXPECT_EQ(words(array), ramp(100001, 1));
    EXPECT_EQ(workspace.counters().bytes_uploaded, copies == Copies::kNone ? 0 : array.bytes());
  }
}

TEST_F(Quirks, PinningStaysInItsBudgetAndItsFailureIsReported) {
  layer()->copies = Copies::kAtFirstLaunch;
  const Array x(size_t{16} << 20);
  const Array y(x.size());
  for (const bool refused : {false, true}) {
    layer()->max_pinned = refused ? 65536 : UINT64_MAX;
    WorkspaceOptions options;
    options.pinned_budget = size_t{8} << 20;
    workspace = Workspace::adopt(queue(), options);
    Pipeline(workspace).run({input(x.data()), output(y.data())}, x.size(), [&](auto& chunk) {
      test::add(chunk.queue, chunk.mems[0], chunk.mems[1], chunk.items, refused ? 1 : 2);
    });
    EXPECT_TRUE(words(y) == ramp(x.size(), refused ? 1 : 2));
    EXPECT_EQ(workspace.counters().bytes_pinned, refused ? 0 : options.pinned_budget);
    EXPECT_GT(workspace.counters().pinning_fallbacks, 0U);
  }
}

TEST_F(Quirks, FreshLargePointersGoThroughPinnedBlocksOnAGpu) {
  imitate(Copies::kAtFirstLaunch);
  const Array array((size_t{17} << 18) + 1);
  Io io(workspace);
  for (int step = 0; step < 3; ++step) {
    io.set_input("x", array);
    io.set_output("y", array);
    run_add(io, array.size(), 1);
  }
  // The second run must not read the array before the first has written it.
  for (int step = 0; step < 2; ++step) {
    auto run = io.begin();
    add(run["x"], run["y"], array.size(), 1);
    run.end_async();
  }
  io.wait();
  EXPECT_TRUE(words(array) == ramp(array.size(), 5));
  EXPECT_GT(workspace.counters().bytes_pinned, 0U);
}

TEST_F(Quirks, EachClassIsMeasuredOnceAndOnlyWhenNeeded) {
  const Array array(4 * kCount);
  layer()->buffers_created = 0;
  imitate(Copies::kNone);
  EXPECT_EQ(layer()->buffers_created, 0U);
  for (const size_t pages : {1U, 2U, 3U}) query_placement(workspace, array.data(), pages * 4096);
  EXPECT_EQ(layer()->buffers_created, 4U);  // A small and a large sample, and a byte for each.
  query_placement(workspace, array.data() + 4, 4096);
  EXPECT_EQ(layer()->buffers_created, 6U);
}

TEST_F(Quirks, ThousandFramesLeaveNothingMapped) {
  imitate(Copies::kAll);
  layer()->maps = layer()->unmaps = 0;
  {
    const Array array(kCount);
    const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
    for (uint32_t frame = 0; frame < 1000; ++frame) {
      buffer.overwrite<uint32_t>(0, 1)[0] = frame;
      add(buffer.mem(), buffer.mem(), 1, 1);
      ASSERT_EQ(buffer.read<uint32_t>()[0], frame + 1);
    }
    void* left_open = nullptr;
    check(zcopy_buffer_map(buffer.get(), ZCOPY_READ, &left_open));
  }
  EXPECT_EQ(layer()->maps, 2001U);
  EXPECT_EQ(layer()->unmaps, 2001U);
}

}  // namespace
}  // namespace zcopy::test
