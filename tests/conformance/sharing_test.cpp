// Several handles, bindings and copies on the same host memory.
#include "support/routes.hpp"

namespace zcopy::test::sharing_test {
namespace {

constexpr size_t kCount = 2048;
constexpr size_t kBytes = 4 * kCount;

SUITE_ON_BOTH_QUEUES(Sharing);

TEST_P(Sharing, ReleaseWaitsForKernelsInFlightThoughATwinWasBound) {
  const Array array(kCount, 5);
  const Buffer out = Buffer::allocate(workspace, kBytes);
  Buffer a = Buffer::wrap(workspace, array, ZCOPY_READ);
  Buffer b = Buffer::wrap(workspace, array, ZCOPY_READ);
  Io(workspace).set_input("x", a);
  a.release();
  Gate gate(queue());
  add(b.mem(), out.mem(), kCount, 0);
  gate.open_when_idle();
  b.release();
  array.fill(900);
  EXPECT_EQ(words(out.read<uint32_t>()), ramp(kCount, 5));
}

TEST_P(Sharing, BindingWaitsForReadersInFlightOnOtherQueues) {
  const Array array(kCount, 5);
  const Buffer weights = Buffer::wrap(shared_workspace(), array, ZCOPY_READ);
  const Buffer out = Buffer::allocate(workspace, kBytes);
  Gate gate(queue());
  add(weights.mem(), out.mem(), kCount, 0);
  gate.open_when_idle();
  Io(shared_workspace()).set_input("x", weights);
  array.fill(900);
  EXPECT_EQ(words(out.read<uint32_t>()), ramp(kCount, 5));
}

TEST_P(Sharing, NewWrapOfBoundMemoryHasThePresentBytes) {
  const Array array(kCount);
  const Array y(kCount);
  const Buffer bound = Buffer::wrap(workspace, array, ZCOPY_READ);
  Io io(workspace);
  io.set_input("x", bound);
  io.set_output("y", y);
  array.fill(70);
  const Buffer again = Buffer::wrap(workspace, array, ZCOPY_READ);
  const Buffer out = Buffer::allocate(workspace, kBytes);
  add(again.mem(), out.mem(), kCount, 0);
  EXPECT_EQ(words(out.read<uint32_t>()), ramp(kCount, 70));
  array.fill(800);
  run_add(io, kCount, 0);
  EXPECT_EQ(words(y), ramp(kCount, 800));
}

// Only `zcopy check` can see the race between the first kernel and the upload.
TEST_P(Sharing, RunsUploadIsOrderedWithTheKernelsOfAnUnboundTwin) {
  const Array array(kCount);
  const Buffer unbound = Buffer::wrap(shared_workspace(), array, ZCOPY_READ);
  const Buffer bound = Buffer::wrap(workspace, array, ZCOPY_READ);
  const Buffer out = Buffer::allocate(shared_workspace(), kBytes);
  Io io(workspace);
  io.set_input("x", bound);
  test::add(shared_workspace().queue(), unbound.mem(), out.mem(), kCount, 0);
  io.run([](auto&) {});
  EXPECT_EQ(words(out.read<uint32_t>()), ramp(kCount, 0));

  array.fill(70);
  Gate gate(queue());
  gate.open_when_idle();
  auto run = io.begin();
  test::add(shared_workspace().queue(), unbound.mem(), out.mem(), kCount, 0);
  EXPECT_EQ(words(out.read<uint32_t>()), ramp(kCount, 70));
  run.end();
}

TEST_P(Sharing, WeightsServeTwoContexts) {
  if (workspace.has_route(ZCOPY_ROUTE_ARM_IMPORT)) GTEST_SKIP() << kImportsTakeNoCommands;
  const Workspace far;
  const Array array(kCount, 3);
  const Buffer here = Buffer::wrap(workspace, array, ZCOPY_READ);
  const Buffer there = Buffer::wrap(far, array, ZCOPY_READ);
  EXPECT_EQ(there.placement(), ZCOPY_STAGED);
  EXPECT_EQ(Buffer::wrap(far, array, ZCOPY_READ).mem(), there.mem());
  for (const auto& [owner, buffer] :
       {std::pair(&std::as_const(workspace), &here), {&far, &there}}) {
    Words seen(kCount);
    tools::queue_of(*owner).enqueueReadBuffer(cl::Buffer(buffer->mem(), true), CL_TRUE, 0, kBytes,
                                              seen.data());
    EXPECT_EQ(seen, ramp(kCount, 3));
  }
  EXPECT_FAILS(here.overwrite<char>(), ZCOPY_ERROR_OVERLAP, "the device's now");
}

TEST_P(Sharing, RunThatWritesIsRefusedBesideOneThatReadsInEitherOrder) {
  for (const size_t first : {0U, 1024U}) {
    const Array array(kCount);
    Io reader(workspace);
    Io writer(workspace);
    reader.set_input("x", array);
    writer.set_output("y", array.part(first, kCount - first));
    {
      const auto run = reader.begin();
      EXPECT_FAILS(writer.begin(), ZCOPY_ERROR_IN_RUN, "'y' cannot join the run");
    }
    const auto run = writer.begin();
    EXPECT_FAILS(reader.begin(), ZCOPY_ERROR_IN_RUN, "'x' cannot join the run");
  }
}

TEST_P(Sharing, ChainedIosKeepTheirOrderInFlightAfterARebind) {
  const Array a(kCount);
  const Array b(kCount);
  const Array c(kCount);
  const Stream stream(workspace);
  Io first(workspace);
  Io second(workspace);
  stream.take(second);
  second.set_output("y", c);
  for (uint32_t round = 1; round <= 3; ++round) {
    a.fill(100 * round);
    first.set_input("x", a);
    first.set_output("y", b);
    second.set_input("x", b.part(0, round == 2 ? kCount / 2 : kCount));
    auto run = first.begin();
    Gate gate(queue());
    add(run["x"], run["y"], kCount, 1);
    run.end_async();
    gate.open_when_idle();
    second.run([&](auto& next) { test::add(stream.queue(), next["x"], next["y"], kCount / 2, 1); });
    EXPECT_EQ(words(c.part(0, kCount / 2)), ramp(kCount / 2, 100 * round + 2));
    first.wait();
  }
}

TEST_P(Sharing, CopyThatIsRefusedKeepsItsTargetsResults) {
  const Workspace far;
  const Array array(kCount);
  const Buffer target = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  const Buffer source = Buffer::allocate(far, kBytes);
  add(target.mem(), target.mem(), kCount, 7);
  {
    const auto open = source.overwrite<char>();
    EXPECT_FAILS(copy(far, at(target), at(source), kBytes), ZCOPY_ERROR_MAPPED, "unmap");
  }
  EXPECT_EQ(words(target.read<uint32_t>()), ramp(kCount, 7));
}

TEST_P(Sharing, RowsThatOnlyInterleaveAreCopied) {
  struct Case {
    size_t to, from, row_bytes, rows, pitch;
  };
  for (const zcopy_route route : device_routes()) {
    for (const auto [to, from, row_bytes, rows, pitch] :
         {Case{32, 0, 32, 100, 64}, Case{0, 153600, 320, 240, 640}, Case{50, 10, 30, 9, 80}}) {
      const Bytes first = pattern(307200, 1);
      const Buffer buffer = make_buffer(workspace, route, first);
      copy(workspace, at(buffer, to, pitch), at(buffer, from, pitch), row_bytes, rows);
      Bytes expected = first;
      for (size_t row = 0; row < rows; ++row)
        std::copy_n(&first[from + row * pitch], row_bytes, &expected[to + row * pitch]);
      EXPECT_TRUE(contents(buffer) == expected) << zcopy_route_name(route) << " from " << from;
    }
  }
  const Buffer buffer = Buffer::allocate(workspace, kBytes);
  EXPECT_FAILS(copy(workspace, at(buffer, 40, 64), at(buffer, 0, 64), 32, 2), ZCOPY_ERROR_OVERLAP,
               "overlap");
}

TEST_P(Sharing, MapEndsWithItsUnmapThoughAViewIsStillMapped) {
  for (const zcopy_access outer : {ZCOPY_READ, ZCOPY_READ_WRITE}) {
    const Array array(kCount);
    const Buffer whole = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
    const Buffer view = whole.view(0, 128);
    auto all = whole.map<uint32_t>(outer);
    auto part = view.read<uint32_t>();
    all.unmap();
    whole.overwrite<uint32_t>(512, 1)[0] = 77;
    copy(workspace, at(whole, 2052), at(ramp(1, 88).data()), 4);
    EXPECT_EQ(words(part), ramp(32, 0));
    part.unmap();
    add(whole.mem(), whole.mem(), kCount, 1);
    EXPECT_EQ(words(whole.read<uint32_t>(511, 4)), (Words{512, 78, 89, 515}));
  }
}

TEST_P(Sharing, ViewOfAFileRunsAtAnyOffset) {
  const Bytes bytes = pattern(16384, 3);
  const std::string path = temporary_file(bytes);
  const Buffer weights = Buffer::open_file(workspace, path.c_str());
  const Buffer view = weights.view(8192, 64);
  const Buffer out = Buffer::allocate(workspace, 64);
  Io io(workspace);
  io.set_input("x", view);
  io.set_output("y", out);
  run_add(io, 16, 0);
  EXPECT_EQ(contents(out), Bytes(&bytes[8192], &bytes[8256]));
}

TEST_P(Sharing, PipelineTakesThePointerOfAMappedBuffer) {
  const Array array(kCount);
  const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  const auto open = buffer.map<uint32_t>(ZCOPY_READ_WRITE);
  Pipeline(workspace).run({{open.data(), nullptr, 4, ZCOPY_READ_WRITE}}, kCount, [](auto& chunk) {
    test::add(chunk.queue, chunk.mems[0], chunk.mems[0], chunk.items, 1);
  });
  EXPECT_EQ(words(open), ramp(kCount, 1));
}

TEST_P(Sharing, NothingTouchesAnImageAfterItsReleaseCallback) {
  constexpr size_t kPitch = 42;
  HostVector<uint8_t> pixels(10 * kPitch, 1);
  Bytes seen;
  ReleaseSignal released([&] {
    seen.assign(pixels.begin(), pixels.end());
    std::ranges::fill(pixels, 0xdd);
  });
  const zcopy_image_layout layout{sizeof layout, {CL_RGBA, CL_UNSIGNED_INT8}, 10, 10, kPitch, 1};
  Buffer image =
      Buffer::wrap_image(workspace, pixels.data(), layout, ZCOPY_READ_WRITE, released.options());
  Gate gate(queue());
  queue.enqueueFillImage(cl::Image2D(image.mem(), true), cl_uint4{{9, 9, 9, 9}}, {0, 0, 0},
                         {10, 10, 1});
  image.release();
  gate.open();
  ASSERT_TRUE(released.comes());
  queue.finish();
  EXPECT_EQ(Bytes(&seen[9 * kPitch], &seen[9 * kPitch + 40]), Bytes(40, 9));
  EXPECT_EQ(Bytes(pixels.begin(), pixels.end()), Bytes(10 * kPitch, 0xdd));
}

TEST_P(Sharing, CallbackOfSharedVirtualMemoryFollowsReadersOnOtherQueues) {
  if (!workspace.has_route(ZCOPY_ROUTE_SVM_COARSE)) GTEST_SKIP() << "the device has no SVM";
  ReleaseSignal released;
  Buffer weights = Buffer::allocate(shared_workspace(), kBytes, ZCOPY_READ,
                                    released.options(ZCOPY_ROUTE_SVM_COARSE));
  const Buffer out = Buffer::allocate(workspace, kBytes);
  std::ranges::copy(ramp(kCount, 4), weights.overwrite<uint32_t>().begin());
  clFinish(shared_workspace().queue());
  cl::Kernel kernel = kernel_named("add");
  weights.set_kernel_arg(kernel(), 0);
  out.set_kernel_arg(kernel(), 1);
  kernel.setArg(2, 0U);
  Gate gate(queue());
  queue.enqueueNDRangeKernel(kernel, cl::NullRange, kCount);
  weights.release();
  EXPECT_FALSE(released.comes_unprompted());
  gate.open();
  EXPECT_TRUE(released.comes());
  EXPECT_EQ(words(out.read<uint32_t>()), ramp(kCount, 4));
}

TEST_P(Sharing, UnmapThatIsRefusedLeavesTheViewItsMap) {
  cl::UserEvent failed(tools::context_of(workspace));
  failed.setStatus(CL_OUT_OF_RESOURCES);
  const Buffer buffer = Buffer::allocate(workspace, kBytes);
  auto open = buffer.overwrite<uint32_t>();
  EXPECT_FAILS(open.unmap_async({failed()}), ZCOPY_ERROR_COMMAND_FAILED, "failed with");
  EXPECT_EQ(open.size(), kCount);
  open.unmap();
  EXPECT_EQ(zcopy_buffer_unmap(buffer.get()), ZCOPY_ERROR_NOT_MAPPED);
}

TEST_P(Sharing, ReleasingATwinIgnoresOtherStreamsInFlight) {
  const Array array(kCount);
  const Stream stream(workspace);
  Buffer a = Buffer::wrap(workspace, array, ZCOPY_READ);
  Buffer b = Buffer::wrap(workspace, array, ZCOPY_READ);
  ASSERT_NE(a.mem(), nullptr);
  Gate gate(stream.queue());
  auto releasing = std::async(std::launch::async, [&] { b.release(); });
  EXPECT_TRUE(ends(releasing));
  gate.open_when_idle();
  a.release();
  EXPECT_TRUE(gate.is_open());
}

TEST_P(Sharing, APointersRunOutlivesOneOfTwoWraps) {
  const Array array(kCount, 5);
  const Array y(kCount);
  Buffer a = Buffer::wrap(workspace, array, ZCOPY_READ);
  const Buffer b = Buffer::wrap(workspace, array, ZCOPY_READ);
  Io io(workspace);
  io.set_input("x", array);
  io.set_output("y", y);
  io.run([&](auto& run) {
    a.release();
    add(run["x"], run["y"], kCount, 1);
  });
  EXPECT_EQ(words(y), ramp(kCount, 6));
  array.fill(70);
  run_add(io, kCount, 1);
  EXPECT_EQ(words(y), ramp(kCount, 71));
}

TEST_P(Sharing, EveryBinderWaitsForResultsInFlight) {
  const Array array(kCount, 5);
  const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  Gate gate(queue());
  add(buffer.mem(), buffer.mem(), kCount, 1);
  gate.open_when_idle();
  on_threads(2, [&](uint32_t) {
    Io(workspace).set_input("x", buffer);
    EXPECT_EQ(words(array), ramp(kCount, 6));
  });
}

TEST_P(Sharing, ACopyMaySpanAdjacentMaps) {
  const Array array(kCount, 5);
  const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  const Buffer left = buffer.view(0, kBytes / 2);
  const Buffer right = buffer.view(kBytes / 2, kBytes / 2);
  const std::array maps{left.read<char>(), right.read<char>()};
  const Array seen(kCount);
  copy(workspace, at(seen.data()), at(array.data()), kBytes);
  EXPECT_EQ(words(seen), ramp(kCount, 5));
}

TEST_P(Sharing, TwoContextsCannotBothBeGivenThePointer) {
  const Array array(kCount);
  const BufferOptions wrapping(ZCOPY_ROUTE_USE_HOST_PTR);
  const Buffer here = Buffer::wrap(workspace, array, ZCOPY_READ, wrapping);
  EXPECT_FAILS(Buffer::wrap(Workspace(), array, ZCOPY_READ, wrapping), ZCOPY_ERROR_OVERLAP,
               "one buffer over any byte");
}

TEST_P(Sharing, APipelineReadsWeightsBesideOthers) {
  const Array array(kCount, 5);
  const Array y(kCount);
  const auto enqueue = [](auto& chunk) {
    test::add(chunk.queue, chunk.mems[0], chunk.mems[1], chunk.items, 1);
  };
  const Buffer weights = Buffer::wrap(workspace, array, ZCOPY_READ);
  if (weights.placement() != ZCOPY_IN_PLACE) return;
  WorkspaceOptions strict;
  strict.require_in_place = 1;
  Pipeline pipeline(Workspace::adopt(queue(), strict));
  pipeline.run({input(array.data()), output(y.data())}, kCount, enqueue);
  EXPECT_EQ(words(y), ramp(kCount, 6));
  EXPECT_EQ(weights.ownership().is_bound, 0);

  y.fill(0);
  Io io(workspace);
  io.set_input("x", weights, kBytes / 2);
  const auto run = io.begin();
  pipeline.run({input<uint32_t>(weights), output(y.data())}, kCount / 2, enqueue);
  EXPECT_EQ(words(y.part(0, kCount / 2)), ramp(kCount / 2, 6));
}

}  // namespace
}  // namespace zcopy::test::sharing_test
