// Streams and pools.
#include <future>

#include "support/routes.hpp"

namespace zcopy::test::stream_test {
namespace {

constexpr size_t kCount = 1024;
constexpr size_t kBytes = 4 * kCount;

class Streams : public OnQueue {
 protected:
  ~Streams() override {
    clFinish(first.queue());
    clFinish(second.queue());
  }
  Stream first{workspace};
  Stream second{workspace};
};

TEST_F(Streams, TakenBufferIsOrderedAfterItsLastStream) {
  const Array array(kCount);
  Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  Gate gate(first.queue());
  first.take(buffer);
  test::add(first.queue(), buffer.mem(), buffer.mem(), kCount, 1);
  second.take(buffer);
  test::add(second.queue(), buffer.mem(), buffer.mem(), kCount, 10);
  gate.open_when_idle();
  buffer.release();
  EXPECT_EQ(words(array), ramp(kCount, 11));
  EXPECT_FAILS(first.take(Buffer::allocate(Workspace(), 8)), ZCOPY_ERROR_WRONG_OWNER,
               "zcopy_buffer_move");
}

TEST_F(Streams, AdoptedQueuesAreOrderedLikeAnyOther) {
  const cl::CommandQueue theirs(tools::context_of(workspace), cl::Device(workspace.device(), true));
  const Stream foreign = Stream::adopt(workspace, theirs());
  const Stream own = Stream::adopt(workspace, queue());
  const Array array(kCount);
  Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  Gate gate(theirs());
  foreign.take(buffer);
  test::add(theirs(), buffer.mem(), buffer.mem(), kCount, 1);
  own.take(buffer);
  add(buffer.mem(), buffer.mem(), kCount, 10);
  gate.open_when_idle();
  buffer.release();
  EXPECT_EQ(words(array), ramp(kCount, 11));
  EXPECT_FAILS(Stream::adopt(workspace, Workspace().queue()), ZCOPY_ERROR_WRONG_OWNER,
               "zcopy_workspace_adopt");
  const auto offered = cl::Device(workspace.device(), true).getInfo<CL_DEVICE_QUEUE_PROPERTIES>();
  if ((offered & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0) return;
  const cl::CommandQueue unordered(tools::context_of(workspace), cl::QueueProperties::OutOfOrder);
  EXPECT_FAILS(Stream::adopt(workspace, unordered()), ZCOPY_ERROR_UNSUPPORTED, "in-order");
}

TEST_F(Streams, HandOverBetweenThreadsIsNeverStale) {
  const Buffer buffer = Buffer::allocate(workspace, 4);
  for (uint32_t round = 0; round < 1000; ++round) {
    std::async(std::launch::async, [&] {
      first.take(buffer);
      buffer.overwrite<uint32_t>()[0] = round;
    }).get();
    second.take(buffer);
    test::add(second.queue(), buffer.mem(), buffer.mem(), 1, 1);
    ASSERT_EQ(buffer.read<uint32_t>()[0], round + 1);
  }
}

TEST_F(Streams, CopiesBothWaysDoNotDeadlock) {
  const Buffer a = make_buffer(workspace, ZCOPY_ROUTE_DEVICE, pattern(128, 1));
  const Buffer b = make_buffer(workspace, ZCOPY_ROUTE_DEVICE, pattern(128, 1));
  on_threads(2, [&](uint32_t thread) {
    for (int i = 0; i < 10000; ++i)
      copy(workspace, at(thread == 0 ? a : b), at(thread == 0 ? b : a), 128);
  });
  EXPECT_EQ(contents(a), pattern(128, 1));
}

TEST_F(Streams, OneTokenJoinsMany) {
  const Buffer a = Buffer::allocate(workspace, kBytes);
  const Words source = ramp(kCount, 5);
  Words result(kCount);
  Gate gate(first.queue());
  const Event uploaded = first.copy_async(at(a), at(source.data()), kBytes);
  const cl::Event added = test::add(first.queue(), a.mem(), a.mem(), kCount, 1);
  const Event downloaded = second.copy_async(at(result.data()), at(a), kBytes, 1, {added()});
  const Event all = Stream(workspace).join({uploaded.get(), downloaded.get()});
  gate.open_when_idle();
  all.wait();
  EXPECT_EQ(result, ramp(kCount, 6));
}

TEST_F(Streams, FailureReachesTheWaiter) {
  cl::UserEvent failed(tools::context_of(workspace));
  failed.setStatus(CL_OUT_OF_RESOURCES);
  EXPECT_FAILS(first.join({failed()}), ZCOPY_ERROR_COMMAND_FAILED, "failed with CL_");
  EXPECT_NO_THROW(first.wait());
}

TEST_F(Streams, FailureAfterTheJoinReachesTheWaiter) {
  cl::UserEvent doomed(tools::context_of(workspace));
  const Event token = first.join({doomed()});
  doomed.setStatus(CL_OUT_OF_RESOURCES);
  EXPECT_EQ(status_of([&] { token.wait(); }), ZCOPY_ERROR_COMMAND_FAILED);
  EXPECT_FAILS(first.wait(), ZCOPY_ERROR_COMMAND_FAILED, "failed with CL_");
}

TEST_F(Streams, RunsOnTwoStreamsAreInFlightTogether) {
  const std::array<Array, 4> arrays{Array(kCount, 1), Array(kCount), Array(kCount, 2),
                                    Array(kCount)};
  std::array<Io, 2> ios{Io(workspace), Io(workspace)};
  const auto start = [&](size_t i, const Stream& stream) {
    stream.take(ios[i]);
    ios[i].set_input("x", arrays[2 * i]);
    ios[i].set_output("y", arrays[2 * i + 1]);
    auto run = ios[i].begin();
    test::add(stream.queue(), run["x"], run["y"], kCount, 10);
    run.end_async();
  };
  Gate gate(first.queue());
  start(0, first);
  start(1, second);
  gate.open_when_idle();
  ios[1].wait();
  EXPECT_EQ(words(arrays[3]), ramp(kCount, 12));
  ios[0].wait();
  EXPECT_EQ(words(arrays[1]), ramp(kCount, 11));
}

TEST_F(Streams, PoolReusesABlockOnlyAfterItsLastUse) {
  const Pool pool(workspace);
  const Words early = ramp(kCount, 1);
  const Words late = ramp(kCount, 5000);
  Words seen(kCount);
  Gate gate(first.queue());
  Buffer old = pool.allocate(first, kBytes);
  cl_mem block = old.mem();
  first.copy_async(at(old), at(early.data()), kBytes);
  first.copy_async(at(seen.data()), at(old), kBytes);
  first.free_buffer(std::move(old));
  const Buffer fresh = pool.allocate(second, kBytes - 4);
  EXPECT_EQ(fresh.mem(), block);
  second.copy_async(at(fresh), at(late.data()), kBytes - 4);
  gate.open_when_idle();
  second.wait();
  EXPECT_EQ(seen, ramp(kCount, 1));
  EXPECT_EQ(words(fresh.read<uint32_t>()), ramp(kCount - 1, 5000));
  EXPECT_EQ(pool.usage().reuses, 1U);
}

TEST_F(Streams, WeightsOutliveTheWorkOfAReleasedStream) {
  const Array array(kCount);
  Buffer weights = Buffer::wrap(workspace, array, ZCOPY_READ);
  const Buffer out = Buffer::allocate(workspace, kBytes);
  std::optional<Stream> stream(workspace);
  const cl::CommandQueue kept(stream->queue(), true);
  Gate gate(kept());
  test::add(kept(), weights.mem(), out.mem(), kCount, 1);
  gate.open_when_idle();
  stream.reset();
  weights.release();
  EXPECT_TRUE(gate.is_open());
  gate.open();
  kept.finish();
}

TEST_F(Streams, BufferStaysOnItsStreamThroughNewBackingAndBindingByPointer) {
  const Array array(kCount);
  Buffer buffer = Buffer::allocate(workspace, kBytes);
  first.take(buffer);
  buffer.set_backing(array.data(), kBytes);
  Gate gate(first.queue());
  test::add(first.queue(), buffer.mem(), buffer.mem(), kCount, 3);
  gate.open_when_idle();
  Io(workspace).set_input("x", array);
  ASSERT_TRUE(gate.is_open());
  EXPECT_EQ(words(array), ramp(kCount, 3));
}

TEST_F(Streams, RunsAndMapsComeAfterACopyIntoABoundBuffer) {
  for (const zcopy_use use : {ZCOPY_USE_GENERAL, ZCOPY_USE_INTERMEDIATE}) {
    const Buffer in = Buffer::allocate(workspace, kBytes, ZCOPY_READ_WRITE, BufferOptions(use));
    const Array y(kCount);
    Io io(workspace);
    first.take(io);
    io.set_input("x", in);
    io.set_output("y", y);
    for (const uint32_t start : {10U, 20U}) {
      const Words source = ramp(kCount, start);
      Gate gate(queue());
      // A copy into staged memory waits, under the quirk eager-writes.
      gate.open_when_idle();
      const Event copied = copy_async(workspace, at(in), at(source.data()), kBytes);
      if (start == 10)
        io.run([&](auto& run) { test::add(first.queue(), run["x"], run["y"], kCount, 0); });
      EXPECT_EQ(start == 10 ? words(y) : words(in.read<uint32_t>()), source);
      copied.wait();
    }
  }
}

TEST_F(Streams, BlockWithAnOpenMapIsNotReused) {
  const Pool pool(workspace);
  Buffer old = pool.allocate(first, kBytes);
  const Buffer view = old.view(0, 16);
  const auto left_open = view.overwrite<char>();
  old.release();
  const Buffer fresh = pool.allocate(first, kBytes);
  EXPECT_EQ(pool.usage().reuses, 0U);
}

TEST_F(Streams, PoolKeepsItsLimitAndTrims) {
  PoolOptions options;
  options.limit_bytes = 3 * kBytes;
  const Pool pool(workspace, options);
  Buffer big = pool.allocate(first, 2 * kBytes);
  EXPECT_FAILS(pool.allocate(first, 2 * kBytes), ZCOPY_ERROR_OUT_OF_MEMORY, "limit of 12288");
  big.release();
  Buffer bigger = pool.allocate(first, 3 * kBytes);
  EXPECT_EQ(pool.usage().peak_bytes_held, 3 * kBytes);
  pool.trim();
  EXPECT_EQ(pool.usage().bytes_in_use, 3 * kBytes);
  bigger.release();
  pool.trim();
  EXPECT_EQ(pool.usage().bytes_held, 0U);
}

}  // namespace
}  // namespace zcopy::test::stream_test
