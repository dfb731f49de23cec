// Releasing, in any order and at any moment.
#ifndef _WIN32
#include <sys/wait.h>
#endif

#include "support/fixture.hpp"

namespace zcopy::test::lifetime_test {
namespace {

constexpr size_t kCount = 3000;

SUITE_ON_BOTH_QUEUES(Lifetime);

TEST_P(Lifetime, ReleaseWaitsAndWritesBack) {
  const Array array(kCount);
  Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  Gate gate(queue());
  add(buffer.mem(), buffer.mem(), kCount, 6);
  gate.open_when_idle();
  buffer.release();
  EXPECT_TRUE(gate.is_open());
  EXPECT_EQ(words(array), ramp(kCount, 6));
}

TEST_P(Lifetime, ReleaseOfSharedWeightsWaitsForEveryWorkspace) {
  const Array array(kCount);
  Buffer weights = Buffer::wrap(shared_workspace(), array, ZCOPY_READ);
  const Buffer out = Buffer::allocate(workspace, array.bytes());
  Gate gate(queue());
  add(weights.mem(), out.mem(), kCount, 6);
  gate.open_when_idle();
  weights.release();
  EXPECT_TRUE(gate.is_open());
}

TEST_P(Lifetime, ReleaseCallbackFiresOnceAfterTheKernel) {
  const Array array(kCount);
  ReleaseSignal released;
  Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE, released.options());
  {
    // This copy goes through the buffer's host address, and is over when it returns.
    const auto elsewhere = buffer.read<uint32_t>(0, 1);
    Words seen(1);
    copy(workspace, at(seen.data()), at(buffer, 4), 4);
  }
  Gate gate(queue());
  add(buffer.mem(), buffer.mem(), kCount, 6);
  buffer.release();
  EXPECT_FALSE(released.comes_unprompted());
  EXPECT_FAILS(Buffer::wrap(workspace, array, ZCOPY_READ), ZCOPY_ERROR_OVERLAP,
               "still being released");
  gate.open();
  queue.finish();
  ASSERT_TRUE(released.comes());
  EXPECT_EQ(words(array), ramp(kCount, 6));
  EXPECT_NO_THROW(Buffer::wrap(workspace, array, ZCOPY_READ));
}

TEST_P(Lifetime, ReleaseDoesNotWaitForSomebodyElsesReference) {
  const Array array(kCount);
  Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  const cl::Buffer retained(buffer.mem(), true);
  add(buffer.mem(), buffer.mem(), kCount, 2);
  buffer.release();
  EXPECT_EQ(words(array), ramp(kCount, 2));
}

TEST_P(Lifetime, MemoryThatWasTheHostsIsNotWrittenBack) {
  const Array array(kCount);
  for (const bool bound : {false, true}) {
    Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
    add(buffer.mem(), buffer.mem(), kCount, 1);
    void* mapped = nullptr;
    if (bound) Io(workspace).set_output("y", buffer);
    if (!bound) check(zcopy_buffer_map(buffer.get(), ZCOPY_READ_WRITE, &mapped));
    array.fill(900);
    buffer.release();
    EXPECT_EQ(words(array), ramp(kCount, 900));
  }
  EXPECT_EQ(workspace.counters().maps, workspace.counters().unmaps);
}

TEST_P(Lifetime, ReleaseWithPartMappedKeepsBothSidesWrites) {
  const Array array(kCount);
  Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  add(buffer.mem(), buffer.mem(), kCount, 1);
  void* mapped = nullptr;
  check(zcopy_buffer_map_range(buffer.get(), ZCOPY_OVERWRITE, 0, 4, &mapped));
  array[0] = 99;
  buffer.release();
  Words expected = ramp(kCount, 1);
  expected[0] = 99;
  EXPECT_EQ(words(array), expected);
}

TEST_P(Lifetime, ObjectsOutliveTheirWorkspace) {
  const Array x(kCount);
  const Array y(kCount);
  const Buffer in = Buffer::wrap(workspace, x, ZCOPY_READ);
  Io io(workspace);
  workspace = Workspace(nullptr);
  io.set_input("x", in);
  io.set_output("y", y);
  run_add(io, kCount, 3);
  EXPECT_EQ(words(y), ramp(kCount, 3));
}

TEST_P(Lifetime, ReleasingABoundBufferDetachesIt) {
  const Array x(kCount);
  const Array y(kCount, 500);
  Buffer out = Buffer::wrap(workspace, y, ZCOPY_READ_WRITE);
  Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", out, 40);
  y.fill(700);
  auto run = io.begin();
  add(run["x"], run["y"], 10, 1);
  out.release();
  EXPECT_EQ(words(y.part(0, 10)), ramp(10, 1));
  EXPECT_EQ(words(y.part(10, kCount - 10)), ramp(kCount - 10, 710));
  EXPECT_FAILS(run["y"], ZCOPY_ERROR_RELEASED, "'y'");
  run.end();

  io.set_output("y", y);
  run_add(io, kCount, 2);
  EXPECT_EQ(words(y), ramp(kCount, 2));
}

TEST_P(Lifetime, ReleasingAnIoEndsItsRun) {
  const Array x(kCount);
  const Array y(kCount);
  {
    Io io(workspace);
    io.set_input("x", x);
    io.set_output("y", y);
    check(zcopy_io_begin(io.get()));
    cl_mem in = nullptr;
    cl_mem out = nullptr;
    check(zcopy_io_mem(io.get(), "x", &in));
    check(zcopy_io_mem(io.get(), "y", &out));
    add(in, out, kCount, 8);
  }
  EXPECT_EQ(words(y), ramp(kCount, 8));
}

#ifndef _WIN32
TEST_P(Lifetime, ForkedChildGetsAPromptError) {
  Buffer buffer = Buffer::allocate(workspace, 64);
  const pid_t child = fork();
  if (child == 0) {
    alarm(kHang.count());
    void* mapped = nullptr;
    zcopy_workspace* created = nullptr;
    const bool refused =
        zcopy_buffer_map(buffer.get(), ZCOPY_READ, &mapped) == ZCOPY_ERROR_FORKED &&
        zcopy_workspace_create(nullptr, &created) == ZCOPY_ERROR_FORKED;
    zcopy_buffer_release(buffer.detach());
    zcopy_workspace_release(workspace.detach());
    _exit(refused ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(buffer.read<char>().size(), 64U);
}
#endif

}  // namespace
}  // namespace zcopy::test::lifetime_test
