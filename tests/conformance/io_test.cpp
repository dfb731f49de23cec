// Inputs, outputs and runs.
#include <zcopy/check.h>

#include "support/fixture.hpp"

namespace zcopy::test::io_test {
namespace {

constexpr size_t kCount = 3072;

SUITE_ON_BOTH_QUEUES(Runs);

TEST_P(Runs, EveryRunsResultIsInTheArray) {
  for (const size_t offset : {0U, 4U, 16U, 32U, 64U}) {
    for (const size_t count : {1U, 1024U, 1025U}) {
      const Array x(count, 0, offset);
      const Array y(count, 0, offset);
      Io io(workspace);
      io.set_input("x", x);
      io.set_output("y", y);
      for (const uint32_t first : {10U, 2000U, 30000U}) {
        x.fill(first);
        y.fill(0xdead);
        run_add(io, count, 1);
        EXPECT_EQ(words(y), ramp(count, first + 1));
        EXPECT_EQ(words(x), ramp(count, first));
      }
    }
  }
}

TEST_P(Runs, KernelsMayReadBackTheirOutput) {
  const Array x(kCount);
  const Array y(kCount);
  Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  io.run([&](auto& run) {
    add(run["x"], run["y"], kCount, 1);
    queue.enqueueBarrierWithWaitList();
    add(run["y"], run["y"], kCount, 1);
  });
  EXPECT_EQ(words(y), ramp(kCount, 2));
  EXPECT_EQ(io.placement("y").placement, expected_placement());
}

TEST_P(Runs, OneArrayUnderTwoNamesIsUpdated) {
  for (const bool input_first : {true, false}) {
    const Array array(kCount);
    Io io(workspace);
    if (input_first) io.set_input("x", array);
    if (input_first) io.run([](auto&) {});
    io.set_output("y", array.part(0, 100));
    if (!input_first) io.set_input("x", array);
    io.run([&](auto& run) { EXPECT_EQ(run["x"], run["y"]); });
    run_add(io, 100, 5);
    array[0] = 1000;
    run_add(io, 100, 5);
    EXPECT_EQ(array[0], 1005U);
    EXPECT_EQ(words(array.part(1, 99)), ramp(99, 11));
    EXPECT_EQ(words(array.part(100, 100)), ramp(100, 100));
  }
}

TEST_P(Runs, LatestBindingWinsAndTheOldMemoryMayBeFreed) {
  const Array x(kCount);
  auto first = std::make_unique<Array>(kCount);
  const Array second(kCount);
  Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", *first);
  run_add(io, kCount, 1);
  io.set_output("y", second);
  run_add(io, kCount, 2);
  EXPECT_EQ(words(*first), ramp(kCount, 1));
  first.reset();
  run_add(io, kCount, 3);
  EXPECT_EQ(words(second), ramp(kCount, 3));
}

TEST_P(Runs, ArraysMaySwapRoles) {
  const std::array<Array, 2> arrays{Array(kCount), Array(kCount)};
  Io io(workspace);
  for (size_t step = 0; step < 6; ++step) {
    io.set_output("y", arrays[1 - step % 2]);
    io.set_input("x", arrays[step % 2]);
    run_add(io, kCount, 1);
  }
  EXPECT_EQ(words(arrays[0]), ramp(kCount, 6));
}

TEST_P(Runs, OutputThatIsOnlyACopyOfTheInput) {
  if (workspace.has_route(ZCOPY_ROUTE_ARM_IMPORT)) GTEST_SKIP() << kImportsTakeNoCommands;
  const Array x(kCount, 17);
  const Array y(kCount);
  Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  io.run([&](auto& run) {
    queue.enqueueCopyBuffer(cl::Buffer(run["x"], true), cl::Buffer(run["y"], true), 0, 0,
                            x.bytes());
  });
  EXPECT_EQ(words(y), ramp(kCount, 17));
}

TEST_P(Runs, OneModelsOutputIsTheNextOnesInput) {
  const Array a(kCount);
  const Array b(kCount);
  const Array c(kCount);
  Io first(workspace);
  Io second(workspace);
  second.set_input("x", b);
  second.set_output("y", c);
  run_add(second, kCount, 0);
  first.set_input("x", a);
  first.set_output("y", b);
  for (const uint32_t start : {100U, 200U}) {
    a.fill(start);
    run_add(first, kCount, 1);
    run_add(second, kCount, 1);
    EXPECT_EQ(words(c), ramp(kCount, start + 2));
  }
  EXPECT_EQ(first.placement("y").placement, expected_placement());
  EXPECT_EQ(second.placement("x").placement, expected_placement());

  const auto writing = first.begin();
  EXPECT_FAILS(second.begin(), ZCOPY_ERROR_IN_RUN, "'x' cannot join the run");
}

TEST_P(Runs, TwoOpenRunsReadOneInput) {
  const Array x(kCount);
  const Array y1(kCount);
  const Array y2(kCount);
  const Buffer shared = Buffer::wrap(workspace, x, ZCOPY_READ);
  Io first(workspace);
  Io second(shared_workspace());
  first.set_input("x", shared);
  second.set_input("x", shared);
  first.set_output("y", y1);
  second.set_output("y", y2);
  for (const uint32_t start : {5U, 50U}) {
    x.fill(start);
    auto one = first.begin();
    auto two = second.begin();
    add(one["x"], one["y"], kCount, 1);
    one.end();
    test::add(shared_workspace().queue(), two["x"], two["y"], kCount, 2);
    two.end();
    EXPECT_EQ(words(y1), ramp(kCount, start + 1));
    EXPECT_EQ(words(y2), ramp(kCount, start + 2));
  }
}

TEST_P(Runs, PartlyOverlappingInputIsReadAsItWasAtBegin) {
  for (const bool input_is_lower : {true, false}) {
    const Array array(kCount);
    const size_t in = input_is_lower ? 0 : 1024;
    Io io(workspace);
    io.set_input("x", array.part(in, 2048));
    io.set_output("y", array.part(1024 - in, 2048));
    run_add(io, 2048, 10000);
    EXPECT_EQ(words(array.part(1024 - in, 2048)), ramp(2048, 10000 + in));
  }
}

TEST_P(Runs, OverlappingOutputsAreRefused) {
  const Array array(kCount);
  Io io(workspace);
  io.set_output("a", array.part(0, 2048));
  io.set_output("b", array.part(1024, 2048));
  EXPECT_FAILS(io.begin(), ZCOPY_ERROR_OVERLAP, "'a' and 'b'");
  io.unbind("a");
  EXPECT_NO_THROW(io.begin().end());
}

TEST_P(Runs, PointerToABufferBindsThatBuffer) {
  const Array x(kCount);
  const Array y(kCount);
  Buffer wrapped = Buffer::wrap(workspace, y, ZCOPY_READ_WRITE);
  Io io(workspace);
  EXPECT_FAILS(io.set_output("y", y.part(1, 10)), ZCOPY_ERROR_OVERLAP, "bind that buffer");
  io.set_input("x", x);
  io.set_output("y", y);
  io.run([&](auto& run) { EXPECT_EQ(run["y"], wrapped.mem()); });
  wrapped.release();
  run_add(io, kCount, 4);
  EXPECT_EQ(words(y), ramp(kCount, 4));
}

TEST_P(Runs, PointerToAWritableBufferIsTheHostsFromItsBinding) {
  const Array x(kCount);
  const Array y(kCount);
  const Buffer wrapped = Buffer::wrap(workspace, x, ZCOPY_READ_WRITE);
  add(wrapped.mem(), wrapped.mem(), kCount, 1);
  Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  EXPECT_EQ(words(x), ramp(kCount, 1));
  x.fill(70);
  run_add(io, kCount, 1);
  EXPECT_EQ(words(y), ramp(kCount, 71));
}

TEST_P(Runs, BoundBuffersKeepTheirHandleAndMoveOnlyUsedBytes) {
  const Array x(kCount);
  const Array y(kCount);
  const Buffer in = Buffer::wrap(workspace, x, ZCOPY_READ);
  const Buffer out = Buffer::wrap(workspace, y, ZCOPY_READ_WRITE);
  Io io(workspace);
  for (const size_t used : {kCount, size_t{10}, size_t{1000}}) {
    io.set_input("x", in, used * 4);
    io.set_output("y", out, used * 4);
    x.fill(used);
    y.fill(90000);
    io.run([&](auto& run) {
      EXPECT_EQ(run["x"], in.mem());
      add(run["x"], run["y"], used, 1);
    });
    EXPECT_EQ(words(y.part(0, used)), ramp(used, used + 1));
    EXPECT_EQ(words(y.part(used, kCount - used)), ramp(kCount - used, 90000 + used));
  }
}

TEST_P(Runs, AllocatedBuffersAreMappedBetweenRuns) {
  const Buffer in = Buffer::allocate(workspace, kCount * 4, ZCOPY_READ);
  const Buffer out = Buffer::allocate(workspace, kCount * 4, ZCOPY_WRITE);
  Io io(workspace);
  io.set_input("x", in);
  io.set_output("y", out);
  for (const uint32_t first : {3U, 30U}) {
    std::ranges::copy(ramp(kCount, first), in.overwrite<uint32_t>().begin());
    run_add(io, kCount, 1);
    EXPECT_EQ(words(out.read<uint32_t>()), ramp(kCount, first + 1));
  }
}

TEST_P(Runs, EmptyTensorsBindAndRun) {
  const Array x(kCount);
  Io io(workspace);
  io.set_input("x", nullptr, 0);
  io.set_output("y", x.data(), 0);
  io.run([](auto& run) {
    EXPECT_EQ(run["x"], nullptr);
    EXPECT_EQ(run["y"], nullptr);
  });
}

TEST_P(Runs, AsyncEndDoesNotBlockAndRebindingWaitsForIt) {
  const Array x(kCount);
  const Array y(kCount);
  const Array next(kCount);
  Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  auto run = io.begin();
  Gate gate(queue());
  add(run["x"], run["y"], kCount, 1);
  const Event done = run.end_async();
  gate.open_when_idle();
  io.set_output("y", next);
  EXPECT_TRUE(gate.is_open());
  EXPECT_EQ(words(y), ramp(kCount, 1));

  for (const uint32_t amount : {2U, 3U}) {
    auto again = io.begin();
    add(again["x"], again["y"], kCount, amount);
    again.end_async();
  }
  io.wait();
  EXPECT_EQ(words(next), ramp(kCount, 3));
}

TEST_P(Runs, NamesServeAsBuffersForCopiesInFlight) {
  if (workspace.has_route(ZCOPY_ROUTE_ARM_IMPORT)) GTEST_SKIP() << kImportsTakeNoCommands;
  const Array x(kCount);
  const Array y(kCount);
  const Stream stream(workspace);
  Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  for (const uint32_t first : {5U, 9U}) {
    x.fill(first);
    auto run = io.begin();
    Gate gate(queue());
    copy(workspace, zcopy_at_buffer(run.buffer("y"), 0, 0), zcopy_at_buffer(run.buffer("x"), 0, 0),
         x.bytes());
    gate.open_when_idle();
    run.end();
    EXPECT_EQ(words(y), ramp(kCount, first));
    stream.take(io);
  }
}

TEST_P(Runs, BufferOfANameLastsOnlyForTheRun) {
  const Array x(kCount);
  Io io(workspace);
  Io other(workspace);
  io.set_input("x", x);
  zcopy_buffer* result = nullptr;
  EXPECT_EQ(zcopy_io_buffer(io.get(), "x", &result), ZCOPY_ERROR_NOT_IN_RUN);
  io.run([&](auto& run) {
    zcopy_buffer* lent = run.buffer("x");
    EXPECT_EQ(zcopy_buffer_mem(lent), run["x"]);
    EXPECT_EQ(zcopy_buffer_size(lent), x.bytes());
    EXPECT_EQ(zcopy_buffer_view(lent, 0, 4, &result), ZCOPY_ERROR_WRONG_OWNER);
    EXPECT_EQ(zcopy_set_input_buffer(other.get(), "x", lent, 4), ZCOPY_ERROR_WRONG_OWNER);
    EXPECT_EQ(zcopy_buffer_release(lent), ZCOPY_ERROR_WRONG_OWNER);
  });
  io.unbind("x");
  EXPECT_EQ(Buffer::wrap(workspace, x, ZCOPY_READ_WRITE).size(), x.bytes());
}

TEST_P(Runs, EndWaitsForAnotherQueuesKernel) {
  const Array x(kCount);
  const Array y(kCount);
  const cl::CommandQueue other(tools::context_of(workspace));
  Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  for (const uint32_t amount : {1U, 2U}) {
    auto run = io.begin();
    queue.finish();
    Gate gate(other());
    const cl::Event added = test::add(other(), run["x"], run["y"], kCount, amount);
    gate.open_when_idle();
    if (amount == 1) run.end({added()});
    if (amount == 2) run.end_async({added()}).wait();
    EXPECT_EQ(words(y), ramp(kCount, amount));
  }
}

TEST_P(Runs, UnderTheCheckerAnOutputsOldBytesNeverReachAKernel) {
  if (extension(ZCOPY_CHECK_IGNORE_NAME) == nullptr) GTEST_SKIP() << "the checker is not loaded";
  const Array y(kCount);
  Io io(workspace);
  io.set_output("y", y);
  for (int run = 0; run < 2; ++run) {
    io.run([&](auto& open) { add(open["y"], open["y"], kCount, 2); });
    EXPECT_EQ(words(y), Words(kCount, 0xffffffff + 2));
  }
}

}  // namespace
}  // namespace zcopy::test::io_test
