// zcopy on drivers that the test layer imitates.
#include <set>

#include "support/routes.hpp"

namespace zcopy::test::quirk_test {
namespace {

constexpr size_t kCount = 1024;

class Quirks : public OnQueue {
 protected:
  void TearDown() override {
    layer()->copies = Copies::kNone;
    layer()->lie = Lie::kNone;
    layer()->max_allocation = 0;
    layer()->max_pinned = UINT64_MAX;
  }

  void imitate(Copies copies) {
    layer()->copies = copies;
    workspace = Workspace::adopt(queue());
  }

  void switch_quirks(const char* quirks) {
    WorkspaceOptions options;
    options.quirks = quirks;
    workspace = Workspace::adopt(queue(), options);
  }

  // `release` gets a staged wrap of the array, while a kernel that adds 1 to it is held back.
  void expect_callback_after_kernel(const Array& array, const auto& release) {
    ReleaseSignal released;
    Buffer buffer =
        Buffer::wrap(workspace, array, ZCOPY_READ_WRITE, released.options(ZCOPY_ROUTE_STAGED));
    Gate gate(queue());
    add(buffer.mem(), buffer.mem(), kCount, 1);
    release(buffer);
    EXPECT_FALSE(released.comes_unprompted());
    gate.open();
    ASSERT_TRUE(released.comes());
  }

  // Checks the bytes of two runs, and returns the placement.
  Placement run_twice(size_t count, size_t offset) {
    // A part of a longer array, as zcopy may round up the size of one that it allocated.
    const Array longer(count + 64, 1, offset);
    const std::span array = longer.part(0, count);
    Io io(workspace);
    io.set_input("x", array);
    io.set_output("y", array);
    run_add(io, count, 4);
    EXPECT_EQ(words(array), ramp(count, 5));
    longer.fill(50);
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

TEST_F(Quirks, LargeReadOnlyMemoryStreamsToAGpuOnAnyNumberOfThreads) {
  layer()->copies = Copies::kAtFirstLaunch;
  BufferOptions staged;
  staged.force_staging = 1;
  // Only the last size is worth two blocks.
  for (const auto& [threads, mebibytes] : {std::pair(1, 5), {3, 5}, {8, 9}, {5, 129}}) {
    const Array x((size_t{1} << 18) * mebibytes + 7);
    WorkspaceOptions options;
    options.copy_threads = threads;
    workspace = Workspace::adopt(queue(), options);
    const Buffer buffer = Buffer::wrap(workspace, x, ZCOPY_READ, staged);
    Words found(x.size());
    queue.enqueueReadBuffer(cl::Buffer(buffer.mem(), true), CL_TRUE, 0, x.bytes(), found.data());
    EXPECT_TRUE(found == ramp(x.size(), 0));
    EXPECT_EQ(workspace.counters().bytes_pinned >> 20, mebibytes > 128 ? 8U : 4U);
  }
}

TEST_F(Quirks, FreshPointersGoThroughPinnedBlocksOnAGpu) {
  for (const size_t count :
       {size_t{3}, size_t{150001}, (size_t{3} << 18) + 1, (size_t{17} << 18) + 1}) {
    imitate(Copies::kAtFirstLaunch);
    const Array array(count);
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
    EXPECT_TRUE(words(array) == ramp(array.size(), 5)) << count;
    EXPECT_GT(workspace.counters().bytes_pinned, 0U);
    EXPECT_LE(workspace.counters().bytes_pinned, 4 * std::max<size_t>(array.bytes(), 65536));
  }
}

TEST_F(Quirks, EachClassIsMeasuredOnceAndOnlyWhenNeeded) {
  const Array array(4 * kCount);
  layer()->buffers_created = 0;
  imitate(Copies::kNone);
  EXPECT_EQ(layer()->buffers_created, 0U);
  for (const size_t pages : {1U, 2U}) query_placement(workspace, array.data(), pages * 4096);
  EXPECT_GT(layer()->buffers_created.exchange(0), 0U);
  for (const size_t pages : {1U, 2U, 3U}) query_placement(workspace, array.data(), pages * 4096);
  EXPECT_EQ(layer()->buffers_created, 0U);
  query_placement(workspace, array.data() + 4, 4096);
  EXPECT_EQ(layer()->buffers_created, 2U);  // A sample at that alignment, and a byte to copy to.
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

TEST_F(Quirks, CommandsOnOneBuffersHostPointerHaveBarriersBetween) {
  layer()->copies = Copies::kAll;
  const cl::CommandQueue unordered(tools::context_of(workspace), cl::QueueProperties::OutOfOrder);
  const Workspace own = Workspace::adopt(unordered());
  const Array array(4 * kCount);
  const Buffer whole = Buffer::wrap(own, array, ZCOPY_READ_WRITE);
  const std::array<Buffer, 2> parts{whole.view(0, 4096), whole.view(8192, 4096)};
  Io io(own);
  io.set_inout("low", parts[0]);
  io.set_inout("high", parts[1]);
  io.run([](auto&) {});
  EXPECT_EQ(layer()->violations.exchange(0), 0U);
}

TEST_F(Quirks, MapThatReturnsOtherMemoryIsAnError) {
  imitate(Copies::kAll);
  const Array array(kCount);
  const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  add(buffer.mem(), buffer.mem(), kCount, 1);
  layer()->lie = Lie::kMapsElsewhere;
  EXPECT_FAILS(buffer.read<uint32_t>(), ZCOPY_ERROR_OPENCL, "did not return that memory");
  layer()->lie = Lie::kNone;
  EXPECT_EQ(words(buffer.read<uint32_t>()), ramp(kCount, 1));
}

TEST_F(Quirks, NullBufferWithNoErrorIsAnError) {
  layer()->lie = Lie::kNullBuffers;
  EXPECT_FAILS(Buffer::allocate(workspace, 64, ZCOPY_READ, BufferOptions(ZCOPY_ROUTE_DEVICE)),
               ZCOPY_ERROR_OPENCL, "gave null and no error");
}

TEST_F(Quirks, WaitThatReturnsEarlyIsAnErrorAndTheWorkStillEnds) {
  const Array array(kCount);
  Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  Gate gate(queue());
  add(buffer.mem(), buffer.mem(), kCount, 1);
  layer()->lie = Lie::kEarlyWaits;
  gate.open_when_idle();
  EXPECT_FAILS(buffer.release(), ZCOPY_ERROR_OPENCL, "returned before");
  EXPECT_EQ(words(array), ramp(kCount, 1));
}

TEST_F(Quirks, RingsStepsDoNotOverlapWhereKernelsShareState) {
  switch_quirks("+shared-kernel-state");
  Ring ring(workspace);
  Gate gate(ring.take().queue());
  ring.submit([](const auto&) {});
  const Stream second = Stream::adopt(workspace, ring.take().queue());
  gate.open_when_idle();
  second.wait();
  EXPECT_TRUE(gate.is_open());
}

TEST_F(Quirks, PipelineHasOneStreamWhereKernelsShareState) {
  const auto count_queues = [&] {
    const Array array(3 * kCount, 0, 4);
    PipelineOptions options;
    options.chunk_items = kCount;
    std::set<cl_command_queue> queues;
    Pipeline(workspace, options).run({input(array.data())}, array.size(), [&](const auto& chunk) {
      queues.insert(chunk.queue);
    });
    return queues.size();
  };
  EXPECT_EQ(count_queues(), 3U);
  switch_quirks("+shared-kernel-state");
  EXPECT_EQ(count_queues(), 1U);
}

TEST_F(Quirks, RunDoesNotTrustABlockingReadWhereFinishingIsEarly) {
  switch_quirks("+early-finish");
  const std::array<Array, 2> outputs{Array(kCount), Array(kCount)};
  const Array x(kCount);
  Io io(workspace);
  io.set_input("x", x);
  // A small output that is rebound in every step comes to be staged, and a read then ends the run.
  for (uint32_t step = 0; step < 20; ++step) {
    io.set_output("y", outputs[step % 2]);
    run_add(io, kCount, step);
  }
  io.set_output("y", outputs[0]);
  auto run = io.begin();
  Gate gate(queue());
  add(run["x"], run["y"], kCount, 100);
  layer()->lie = Lie::kEarlyReads;
  gate.open_when_idle();
  run.end();
  EXPECT_EQ(words(outputs[0]), ramp(kCount, 100));
  EXPECT_EQ(io.placement("y").placement, ZCOPY_STAGED);
  queue.finish();
}

TEST_F(Quirks, ReleaseCallbackNeedsNoCallbackOfTheDrivers) {
  const Array array(kCount);
  ReleaseSignal released;
  Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE, released.options());
  layer()->lie = Lie::kNoCallbacks;
  Gate gate(queue());
  add(buffer.mem(), buffer.mem(), kCount, 1);
  buffer.release();
  EXPECT_FALSE(released.comes_unprompted());
  gate.open();
  ASSERT_TRUE(released.comes());
  EXPECT_EQ(words(array), ramp(kCount, 1));
}

TEST_F(Quirks, ReleaseSetsNoCallbackOnAnEventWhereThatCanDeadlock) {
  for (const char* quirks : {"-callback-deadlock", "+callback-deadlock"}) {
    switch_quirks(quirks);
    const Array array(kCount);
    expect_callback_after_kernel(array, [](Buffer& buffer) {
      layer()->event_callbacks = 0;
      buffer.release();
    });
    EXPECT_EQ(words(array), ramp(kCount, 1));
    EXPECT_EQ(layer()->event_callbacks > 0, *quirks == '-');
  }
}

TEST_F(Quirks, PolledReleaseCallbackComesAfterAKernelCrashes) {
  switch_quirks("+callback-deadlock");
  // A driver may report the crash from the query about an event, or from the wait for it.
  for (const Lie lie : {Lie::kKernelCrashed, Lie::kLosesReads}) {
    const Array array(kCount);
    expect_callback_after_kernel(array, [lie](Buffer& buffer) {
      buffer.release();
      layer()->lie = lie;
    });
    layer()->lie = Lie::kNone;
  }
}

TEST_F(Quirks, EachCanBeSwitchedAndTheBytesStayRight) {
  const size_t count = workspace.quirks().size();
  for (size_t i = 0; i < 2 * count; ++i) {
    const bool on = i % 2 == 0;
    const std::string text = std::string(on ? " +" : "-") + workspace.quirks()[i / 2].name + ",";
    switch_quirks(text.c_str());
    EXPECT_EQ(workspace.quirks()[i / 2].in_force != 0, on) << text;
    EXPECT_EQ(run_twice(kCount, 0).placement, ZCOPY_IN_PLACE);
  }
  WorkspaceOptions options;
  options.quirks = "+greedy-finsh";
  EXPECT_FAILS(Workspace::adopt(queue(), options), ZCOPY_ERROR_INVALID_ARGUMENT, "greedy-finish");
}

TEST_F(Quirks, SwitchedOffItNoLongerAvoidsMaps) {
  for (const char* quirks : {"", "-free-self-copy"}) {
    switch_quirks(quirks);
    layer()->maps = 0;
    run_twice(kCount, 0);
    EXPECT_EQ(layer()->maps, *quirks == '\0' ? 0U : 2U);
  }
}

TEST_F(Quirks, ReleasedViewsDoNotPileUpWhereSubBuffersAreFragile) {
  WorkspaceOptions options;
  options.quirks = "+nested-sub-buffers";
  const Workspace own = Workspace::adopt(queue(), options);
  const Buffer cache = Buffer::allocate(own, 4 * 3000);
  const int64_t handles = layer()->live_handles;
  for (size_t tokens = 1; tokens < 3000; ++tokens) {
    const Buffer prefix = cache.view(0, 4 * tokens);
    add(prefix.mem(), prefix.mem(), 1, 1).wait();
  }
  EXPECT_LT(layer()->live_handles - handles, 300);
}

TEST_F(Quirks, ViewsThatOverlapStayUntilTheirParentGoes) {
  switch_quirks("nested-sub-buffers");
  std::array<std::atomic<bool>, 3> is_gone{};
  Buffer parent = Buffer::allocate(workspace, 100 * 4096);
  const auto watched_view = [&](size_t offset, std::atomic<bool>& flag) {
    Buffer view = parent.view(offset, 8192);
    cl::Buffer(view.mem(), true)
        .setDestructorCallback(
            [](cl_mem, void* given) { *static_cast<std::atomic<bool>*>(given) = true; }, &flag);
    return view;
  };
  watched_view(4096, is_gone[0]);
  watched_view(16384, is_gone[1]);
  watched_view(0, is_gone[2]);
  // Enough for several collections.
  for (size_t i = 1; i < 300; ++i) {
    static_cast<void>(parent.view(40960, i));
    queue.finish();
  }
  EXPECT_FALSE(is_gone[0] || is_gone[2]);
  EXPECT_TRUE(is_gone[1]) << "nothing overlaps it";
  parent.release();
  EXPECT_TRUE(is_gone[0] && is_gone[2]);
}

TEST_F(Quirks, ViewsThatOverlapStayWhileOneIsRetained) {
  WorkspaceOptions options;
  options.quirks = "+nested-sub-buffers";
  options.retains_handles = 1;
  const Workspace own = Workspace::adopt(queue(), options);
  std::atomic<bool> newer_is_gone{false};
  Buffer parent = Buffer::allocate(own, 100 * 4096);
  cl::Buffer older(parent.view(0, 8192).mem(), true);
  cl::Buffer(parent.view(4096, 8192).mem(), true)
      .setDestructorCallback(
          [](cl_mem, void* given) { *static_cast<std::atomic<bool>*>(given) = true; },
          &newer_is_gone);
  parent.release();
  Buffer::allocate(own, 4096).release();
  EXPECT_FALSE(newer_is_gone);
  older = cl::Buffer();
  Buffer::allocate(own, 4096).release();
  EXPECT_TRUE(newer_is_gone);
}

TEST_F(Quirks, QueryTransferFollowsPlacementAndContext) {
  for (const Copies copies : {Copies::kNone, Copies::kAll}) {
    imitate(copies);
    Workspace far;
    EXPECT_EQ(query_transfer(Workspace::adopt(queue()), workspace), ZCOPY_TRANSFER_SHARED);
    const zcopy_transfer expected =
        copies == Copies::kNone ? ZCOPY_TRANSFER_SHARED : ZCOPY_TRANSFER_BOUNCED;
    EXPECT_EQ(query_transfer(far, workspace), expected);
    const Array array(kCount);
    Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
    EXPECT_EQ(move_to(far, buffer), expected);
  }
}

TEST_F(Quirks, StagedResultIsNotUploadedBeforeItHasArrived) {
  layer()->copies = Copies::kAtFirstLaunch;
  for (const bool worked_round : {false, true}) {
    WorkspaceOptions options;
    options.force_staging = 1;
    options.quirks = worked_round ? "" : "-eager-writes";
    const Array array(kCount);
    Io io(Workspace::adopt(queue(), options));
    io.set_inout("x", array);
    Gate gate(queue());
    if (worked_round) gate.open_when_idle();
    for (int step = 0; step < 2; ++step) {
      auto run = io.begin();
      add(run["x"], run["x"], kCount, 1);
      run.end_async();
    }
    gate.open();
    io.wait();
    EXPECT_EQ(words(array), ramp(kCount, worked_round ? 2 : 1));
  }
}

TEST_F(Quirks, AReleaseOutlastsCopiesOfItsPinnedBytes) {
  WorkspaceOptions options;
  options.quirks = "pins-by-address";
  const Workspace pinning = Workspace::adopt(queue(), options);
  const Array array(kCount, 5);
  Buffer wrapped = Buffer::wrap(pinning, array, ZCOPY_READ);
  const Buffer target = Buffer::allocate(pinning, array.bytes());
  Gate gate(queue());
  auto copying = std::async(std::launch::async, [&] {
    return copy_async(pinning, at(target), at(array.data()), array.bytes());
  });
  EXPECT_TRUE(ends(copying));
  gate.open_when_idle();
  wrapped.release();
  EXPECT_TRUE(gate.is_open());
  EXPECT_EQ(words(target.read<uint32_t>()), ramp(kCount, 5));
}

// zcopy hears of the end of a pin on another thread, so these two use addresses that no other test
// can have pinned.
TEST_F(Quirks, NoImageCommandReachesOutOfPinnedBytes) {
  layer()->copies = Copies::kAll;
  switch_quirks("pins-by-address");
  alignas(4096) static std::array<uint32_t, kCount> array{};
  const auto commands_for_image_in_window_of = [&](size_t bytes) {
    const Buffer window = Buffer::wrap(workspace, array.data(), bytes, ZCOPY_READ);
    const zcopy_image_layout layout{sizeof layout, {CL_RGBA, CL_UNSIGNED_INT8}, 8, 3, 256, 0};
    const Buffer image = Buffer::wrap_image(workspace, array.data() + 16, layout, ZCOPY_READ);
    Io io(workspace);
    io.set_input("image", image);
    const uint64_t before = layer()->image_writes;
    io.run([](auto&) {});
    return layer()->image_writes - before;
  };
  EXPECT_EQ(commands_for_image_in_window_of(1024), 1U);
  EXPECT_EQ(commands_for_image_in_window_of(512), 0U);
}

TEST_F(Quirks, BytesAreNotPinnedWhileRowsThatReachOutOfThemAreCopied) {
  switch_quirks("pins-by-address");
  alignas(4096) static std::array<uint32_t, kCount> array{};
  const Buffer target = Buffer::allocate(workspace, 64);
  Gate gate(queue());
  const Event copied = copy_async(workspace, at(target, 0, 32), at(array.data(), 1024), 32, 2);
  const Buffer during = Buffer::wrap(workspace, array.data(), 512, ZCOPY_READ);
  EXPECT_EQ(during.route(), ZCOPY_ROUTE_STAGED);
  EXPECT_THAT(during.placement_reason(), HasSubstr("wait for that copy"));
  gate.open();
  copied.wait();
}

TEST_F(Quirks, ABindingThatFailedLeavesTheResultsOnTheDevice) {
  imitate(Copies::kAll);
  const Array array(kCount, 5);
  const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  add(buffer.mem(), buffer.mem(), kCount, 1).wait();
  Io io(workspace);
  layer()->lie = Lie::kLosesReads;
  EXPECT_NE(status_of([&] { io.set_input("x", buffer); }), ZCOPY_OK);
  layer()->lie = Lie::kNone;
  EXPECT_EQ(words(array), ramp(kCount, 5));
  io.set_input("x", buffer);
  EXPECT_EQ(words(array), ramp(kCount, 6));
}

TEST_F(Quirks, KeptPointersHoldABoundedShareOfDeviceMemory) {
  layer()->max_allocation = 65536;
  imitate(Copies::kAll);
  const Array arena(size_t{12} * 1024);
  const Registration promise(arena);
  Io io(workspace);
  std::vector<cl::Buffer> used;
  for (size_t i = 0; i < 12; ++i) {
    io.set_inout("x", arena.part(i * 1024, 1024));
    for (int run = 0; run < 5; ++run) io.run([](const auto&) {});
    io.run([&](const auto& run) { used.emplace_back(run["x"], true); });
  }
  io.unbind("x");
  const auto held = [&] {
    return std::ranges::count_if(
        used, [](const cl::Buffer& mem) { return mem.getInfo<CL_MEM_REFERENCE_COUNT>() > 1; });
  };
  // The driver's thread lets go of a command's buffers a moment after the command has ended.
  eventually([&] { return held() <= 4; });
  EXPECT_EQ(held(), 4);
}

TEST_F(Quirks, FailureWhileUnregisteringLeavesNothingKept) {
  switch_quirks("-free-self-copy");
  const Array arena(2048);
  Io io(workspace);
  std::vector<cl::Buffer> used;
  for (int round = 0; round < 2; ++round) {
    check(zcopy_host_register(arena.data(), arena.bytes()));
    for (const size_t first : {0U, 1024U}) {
      io.set_inout("x", arena.part(first, 1024));
      io.run([&](const auto& run) { used.emplace_back(run["x"], true); });
    }
    io.unbind("x");
    layer()->lie = Lie::kLosesReads;
    EXPECT_NE(zcopy_host_unregister(arena.data(), arena.bytes()), ZCOPY_OK);
    layer()->lie = Lie::kNone;
  }
  EXPECT_NE(used[2](), used[0]());
  EXPECT_NE(used[3](), used[1]());
}

class PendingMaps : public OnQueue {
 protected:
  // Two copies into the start of a buffer of the driver's, of which the first is held back. Returns
  // how many calls waited.
  uint64_t waits_of_two_copies(const Buffer& target) const {
    const Bytes longer = pattern(256, 1);
    const Bytes shorter = pattern(32, 9);
    const uint64_t before = quirky.counters().waits;
    Gate gate(queue());
    const Event first = copy_async(quirky, at(target), at(longer.data()), longer.size());
    gate.open_when_idle();
    copy_async(quirky, at(target), at(shorter.data()), shorter.size()).wait();
    const uint64_t waits = quirky.counters().waits - before;
    Bytes expected = longer;
    std::ranges::copy(shorter, expected.begin());
    EXPECT_EQ(contents(target.view(0, longer.size())), expected);
    return waits;
  }

  static WorkspaceOptions options() {
    WorkspaceOptions with_quirk;
    with_quirk.quirks = "+pending-maps";
    return with_quirk;
  }

  const Workspace quirky = Workspace::adopt(queue(), options());
  const Buffer buffer =
      Buffer::allocate(quirky, 4096, ZCOPY_READ_WRITE, BufferOptions(ZCOPY_ROUTE_DEVICE));
};

TEST_F(PendingMaps, CopiesIntoBoundDeviceMemoryNeedNoMap) {
  Io io(quirky);
  io.set_inout("x", buffer);
  const uint64_t maps = layer()->maps;
  EXPECT_EQ(waits_of_two_copies(buffer), 0U);
  EXPECT_EQ(layer()->maps - maps, 1U) << "only the test's own";
}

TEST_F(PendingMaps, SecondCopyBesideAnOpenMapWaitsForTheFirst) {
  const auto elsewhere = buffer.overwrite<uint8_t>(2048);
  EXPECT_EQ(waits_of_two_copies(buffer), 1U);
}

}  // namespace
}  // namespace zcopy::test::quirk_test
