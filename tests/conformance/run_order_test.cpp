// What comes after a run that is open or in flight, and what may go on beside it.
#include "support/planes.hpp"

namespace zcopy::test::run_order_test {
namespace {

constexpr size_t kCount = 1024;

class RunInFlight : public OnQueue {
 protected:
  RunInFlight() {
    stream.take(io);
    io.set_input("x", x);
    io.set_output("y", y);
  }

  // Leaves y = x + 1 in flight on the stream, behind a gate that opens once nothing else can go on.
  void start_run() {
    auto run = io.begin();
    gate.emplace(stream.queue());
    test::add(stream.queue(), run["x"], run["y"], kCount, 1);
    gate->open_when_idle();
    run.end_async();
  }

  const Array x{kCount, 100};
  const Array y{kCount};
  const Stream stream{workspace};
  Io io{workspace};
  std::optional<Gate> gate;
};

TEST_F(RunInFlight, PipelineReadsItsOutput) {
  const Array z(kCount);
  start_run();
  Pipeline(workspace).run({input(y.data()), output(z.data())}, kCount,
                          [](const zcopy_chunk& chunk) {
                            test::add(chunk.queue, chunk.mems[0], chunk.mems[1], chunk.items, 1);
                          });
  EXPECT_EQ(words(z), ramp(kCount, 102));
}

TEST_F(RunInFlight, CopyReadsItsOutput) {
  const Buffer target = Buffer::allocate(workspace, y.bytes());
  start_run();
  copy(workspace, at(target), at(y.data()), y.bytes());
  EXPECT_EQ(words(target.read<uint32_t>()), ramp(kCount, 101));
}

TEST_F(RunInFlight, CopyWritesItsInputAfterIt) {
  const Array next(kCount, 500);
  start_run();
  copy(workspace, at(x.data()), at(next.data()), x.bytes());
  io.wait();
  EXPECT_EQ(words(y), ramp(kCount, 101));
  EXPECT_EQ(words(x), ramp(kCount, 500));
}

using OpenRuns = OnQueue;

TEST_F(OpenRuns, CopyIntoAnInputIsRefused) {
  const Array x(kCount, 100);
  const Array other(kCount, 500);
  const Buffer buffer = Buffer::wrap(workspace, x, ZCOPY_READ_WRITE);
  Io io(workspace);
  io.set_input("x", buffer);
  io.run([&](auto&) {
    EXPECT_FAILS(copy(workspace, at(buffer), at(other.data()), x.bytes()), ZCOPY_ERROR_IN_RUN,
                 "only as an input");
  });
  EXPECT_EQ(words(x), ramp(kCount, 100));
}

TEST_F(OpenRuns, TwoIosHaveTheHalvesOfOneImage) {
  constexpr size_t kHalf = 128;
  constexpr size_t kRows = 8;
  const Bytes first = pattern(2 * kHalf * kRows, 1);
  HostVector<uint8_t> image(first.begin(), first.end());
  std::array<Io, 2> ios{Io(workspace), Io(workspace)};
  for (size_t i = 0; i < ios.size(); ++i)
    ios[i].set_rows("half", ZCOPY_READ_WRITE, &image[i * kHalf], kHalf, kRows, 2 * kHalf);
  const auto update = [&](const zcopy::Run& run) {
    const zcopy_plane half = rows_in(run["half"], kHalf, kRows, 2 * kHalf);
    add_rows(queue(), half, half);
  };

  for (size_t round = 0; round < 4; ++round) {
    auto earlier = ios[round % 2].begin();
    auto later = ios[1 - round % 2].begin();
    update(earlier);
    update(later);
    if (round < 2) earlier.end();
    later.end();
    if (round >= 2) earlier.end();
    ASSERT_EQ(Bytes(image.begin(), image.end()), bumped(first, round + 1));
  }

  ios[1].set_rows("half", ZCOPY_READ_WRITE, &image[kHalf - 1], kHalf, kRows, 2 * kHalf);
  const auto run = ios[0].begin();
  EXPECT_FAILS(ios[1].begin(), ZCOPY_ERROR_IN_RUN, "one of the two writes it");
}

TEST_F(OpenRuns, BytesBetweenItsRowsStayTheHosts) {
  constexpr size_t kHalf = 128;
  constexpr size_t kRows = 4;
  constexpr size_t kPitch = 2 * kHalf;
  const Bytes first = pattern(kPitch * kRows, 1);
  const Bytes left = pattern(kPitch * kRows, 2);
  const Bytes right = pattern(kPitch * kRows, 3);
  HostVector<uint8_t> image(first.begin(), first.end());
  if (Buffer::wrap(workspace, image, ZCOPY_READ_WRITE).route() == ZCOPY_ROUTE_ARM_IMPORT)
    GTEST_SKIP() << kImportsTakeNoCommands;
  const Buffer source = Buffer::allocate(workspace, kPitch * kRows - kHalf);
  copy(workspace, at(source), at(left.data()), source.size());
  Io io(workspace);
  io.set_rows("left", ZCOPY_OVERWRITE, image.data(), kHalf, kRows, kPitch);
  io.run([&](auto& run) {
    copy(workspace, at(&image[kHalf], kPitch), at(&right[kHalf], kPitch), kHalf, kRows);
    check(zcopy_buffer_transfer(run.buffer("left"), source.get(), nullptr));
  });
  for (size_t i = 0; i < image.size(); ++i)
    ASSERT_EQ(image[i], i % kPitch < kHalf ? left[i] : right[i]) << i;
}

using RingOnAStream = OnQueue;

TEST_F(RingOnAStream, SlotHasTheQueueOfItsRunInFlight) {
  const Array x(kCount, 100);
  const Array y(kCount);
  const Stream stream(workspace);
  Ring ring(workspace, 1);
  Slot& slot = ring.take();
  slot.io.set_input("x", x);
  slot.io.set_output("y", y);
  stream.take(slot.io);
  ASSERT_EQ(slot.queue(), stream.queue());

  check(zcopy_io_begin(slot.io.get()));
  std::array<cl_mem, 2> mems{};
  check(zcopy_io_mem(slot.io.get(), "x", &mems[0]));
  check(zcopy_io_mem(slot.io.get(), "y", &mems[1]));
  Gate gate(slot.queue());
  test::add(slot.queue(), mems[0], mems[1], kCount, 1);
  gate.open_when_idle();
  check(zcopy_ring_submit(ring.get(), 0, nullptr));
  ring.collect();
  EXPECT_EQ(words(y), ramp(kCount, 101));

  check(zcopy_io_set_stream(slot.io.get(), nullptr));
  EXPECT_EQ(slot.queue(), queue());
}

}  // namespace
}  // namespace zcopy::test::run_order_test
