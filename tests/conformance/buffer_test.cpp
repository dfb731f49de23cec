// Wrapping, allocating and mapping.
#include "support/fixture.hpp"

namespace zcopy::test::buffer_test {
namespace {

constexpr size_t kCount = 3000;

SUITE_ON_BOTH_QUEUES(Buffers);

TEST_P(Buffers, WrappedMemoryIsCurrentAfterEveryMap) {
  const Array array(kCount, 100);
  const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  EXPECT_EQ(buffer.placement(), expected_placement());
  for (uint32_t round = 1; round <= 3; ++round) {
    add(buffer.mem(), buffer.mem(), kCount, 4);
    const auto view = buffer.read<uint32_t>();
    EXPECT_EQ(view.data(), array.data());
    EXPECT_EQ(words(array), ramp(kCount, 100 + 4 * round));
  }
}

TEST_P(Buffers, KernelsSeeTheHostsWrites) {
  for (const zcopy_access access : {ZCOPY_WRITE, ZCOPY_READ_WRITE, ZCOPY_OVERWRITE}) {
    const Array array(kCount);
    const Buffer in = Buffer::wrap(workspace, array, ZCOPY_READ);
    const Buffer out = Buffer::allocate(workspace, array.bytes(), ZCOPY_OVERWRITE);
    for (const uint32_t first : {7U, 9000U}) {
      std::ranges::copy(ramp(kCount, first), in.map<uint32_t>(access).begin());
      add(in.mem(), out.mem(), kCount, 1);
      EXPECT_EQ(words(out.read<uint32_t>()), ramp(kCount, first + 1));
    }
  }
}

TEST_P(Buffers, WriteMapKeepsTheDevicesOtherBytes) {
  const Array array(kCount);
  const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  add(buffer.mem(), buffer.mem(), kCount, 10);
  buffer.map<uint32_t>(ZCOPY_WRITE)[5] = 777;
  buffer.overwrite<uint32_t>(100, 1)[0] = 888;
  add(buffer.mem(), buffer.mem(), kCount, 1);

  Words expected = ramp(kCount, 11);
  expected[5] = 778;
  expected[100] = 889;
  EXPECT_EQ(words(buffer.read<uint32_t>()), expected);
  EXPECT_EQ(words(buffer.read<uint32_t>(2990)), ramp(10, 3001));
}

TEST_P(Buffers, WriteOnlyDeviceAccessKeepsUnwrittenBytes) {
  const Array in(kCount, 50);
  const Array out(kCount, 0);
  const Buffer source = Buffer::wrap(workspace, in, ZCOPY_READ);
  const Buffer target = Buffer::wrap(workspace, out, ZCOPY_WRITE);
  add(source.mem(), target.mem(), 10, 0);
  EXPECT_EQ(words(target.read<uint32_t>(0, 10)), ramp(10, 50));
  EXPECT_EQ(words(target.read<uint32_t>(10)), ramp(kCount - 10, 10));
}

TEST_P(Buffers, OnlyTheLastUnmapPublishes) {
  const Array array(kCount);
  const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  add(buffer.mem(), buffer.mem(), kCount, 1);
  auto outer = buffer.map<uint32_t>(ZCOPY_READ_WRITE);
  outer[0] = 500;
  buffer.overwrite<uint32_t>(0, 100)[1] = 501;
  EXPECT_EQ(buffer.read<uint32_t>(2, 1).data(), array.data() + 2);
  outer[2] = 502;
  outer.unmap();
  add(buffer.mem(), buffer.mem(), kCount, 1);
  EXPECT_EQ(words(buffer.read<uint32_t>(0, 5)), (Words{501, 502, 503, 5, 6}));
}

TEST_P(Buffers, NestedMapsCannotWiden) {
  const Buffer buffer = Buffer::allocate(workspace, 4096);
  {
    const auto outer = buffer.read<char>(100, 100);
    EXPECT_FAILS(buffer.map<char>(ZCOPY_WRITE, 100, 100), ZCOPY_ERROR_MAPPED, "widen");
    EXPECT_FAILS(buffer.read<char>(99, 100), ZCOPY_ERROR_MAPPED, "widen");
  }
  {
    const auto outer = buffer.overwrite<char>();
    EXPECT_FAILS(buffer.read<char>(), ZCOPY_ERROR_MAPPED, "widen");
  }
  EXPECT_FAILS(check(zcopy_buffer_unmap(buffer.get())), ZCOPY_ERROR_NOT_MAPPED,
               "once for each map");
}

TEST_P(Buffers, MapWaitsForEarlierWork) {
  for (const zcopy_access access : {ZCOPY_READ, ZCOPY_OVERWRITE}) {
    const Array array(kCount);
    const Buffer in = Buffer::wrap(workspace, array, ZCOPY_READ);
    const Buffer out = Buffer::allocate(workspace, array.bytes());
    Gate gate(queue());
    add(in.mem(), out.mem(), kCount, 1);
    gate.open_when_idle();
    const auto view = in.map<uint32_t>(access);
    EXPECT_TRUE(gate.is_open());
  }
}

TEST_P(Buffers, AsyncMapAndUnmapDoNotBlockAndJoinOtherQueues) {
  if (workspace.has_route(ZCOPY_ROUTE_ARM_IMPORT)) GTEST_SKIP() << kImportsTakeNoCommands;
  const Array array(kCount);
  const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  const cl::CommandQueue other(tools::context_of(workspace));
  Gate gate(other());
  const cl::Event added = test::add(other(), buffer.mem(), buffer.mem(), kCount, 3);
  auto [view, ready] = buffer.map_async<uint32_t>(ZCOPY_READ_WRITE, {added()});
  gate.open();
  ready.wait();
  EXPECT_EQ(words(view), ramp(kCount, 3));

  array.fill(40);
  const Event published = view.unmap_async();
  const std::vector<cl::Event> after{cl::Event(published.get(), true)};
  Words seen(kCount);
  other.enqueueReadBuffer(cl::Buffer(buffer.mem(), true), CL_TRUE, 0, array.bytes(), seen.data(),
                          &after);
  EXPECT_EQ(seen, ramp(kCount, 40));
}

TEST_P(Buffers, ReadOnlyMappingIsNeverWritten) {
  for (const size_t count : {size_t{4}, kCount}) {
    const Array constant(kCount, 5);
    set_writable(constant.data(), constant.bytes(), false);
    const Array y(count);
    {
      const Buffer weights = Buffer::wrap(workspace, constant.part(0, count), ZCOPY_READ);
      const Buffer out = Buffer::allocate(workspace, y.bytes());
      add(weights.mem(), out.mem(), count, 1);
      EXPECT_EQ(words(weights.read<uint32_t>()), ramp(count, 5));
      EXPECT_EQ(words(out.read<uint32_t>()), ramp(count, 6));
    }
    {
      Io io(workspace);
      io.set_input("x", constant.part(0, count));
      io.set_output("y", y);
      run_add(io, count, 1);
      run_add(io, count, 2);
      EXPECT_EQ(words(y), ramp(count, 7));
    }
    set_writable(constant.data(), constant.bytes(), true);
  }
}

TEST_P(Buffers, EmptyBufferWorksAndHasNoHandle) {
  for (const Buffer& buffer :
       {Buffer::wrap(workspace, nullptr, 0, ZCOPY_READ_WRITE), Buffer::allocate(workspace, 0)}) {
    EXPECT_EQ(buffer.mem(), nullptr);
    EXPECT_EQ(buffer.read<char>().size(), 0U);
    buffer.map_async<char>(ZCOPY_WRITE).second.wait();
  }
}

TEST_P(Buffers, OverlapIsRefusedAndNeighboursWork) {
  const Array array(3072);
  Buffer first = Buffer::wrap(workspace, array.part(0, 2048), ZCOPY_READ_WRITE);
  EXPECT_FAILS(Buffer::wrap(workspace, array.part(1024, 2048), ZCOPY_READ), ZCOPY_ERROR_OVERLAP,
               "overlap");
  EXPECT_FAILS(Buffer::wrap(Workspace(), array.part(0, 2048), ZCOPY_READ), ZCOPY_ERROR_OVERLAP,
               "already a buffer");
  const Buffer neighbour = Buffer::wrap(workspace, array.part(2048, 1024), ZCOPY_READ_WRITE);
  add(first.mem(), neighbour.mem(), 1024, 9);
  EXPECT_EQ(words(neighbour.read<uint32_t>()), ramp(1024, 9));
  first.release();
  EXPECT_NO_THROW(Buffer::wrap(workspace, array.part(1024, 1024), ZCOPY_READ));
}

TEST_P(Buffers, ReadersOfTheSameBytesShareOneHandle) {
  const Array weights(kCount, 1);
  Buffer first = Buffer::wrap(workspace, weights, ZCOPY_READ);
  const Buffer second = Buffer::wrap(shared_workspace(), weights, ZCOPY_READ);
  EXPECT_EQ(first.mem(), second.mem());
  first.release();
  const Buffer out = Buffer::allocate(workspace, weights.bytes());
  add(second.mem(), out.mem(), kCount, 1);
  EXPECT_EQ(words(out.read<uint32_t>()), ramp(kCount, 2));
}

}  // namespace
}  // namespace zcopy::test::buffer_test
