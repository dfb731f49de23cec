// Many threads on one workspace.
#include <future>

#include "support/fixture.hpp"

namespace zcopy::test::thread_test {
namespace {

constexpr size_t kCount = 1024;

class Threads : public OnQueue {
 protected:
  // Starts `call` on another thread, and returns once it waits for the device.
  std::future<void> start_waiting(const std::function<void()>& call) const {
    const uint64_t before = workspace.counters().waits;
    auto waiting = std::async(std::launch::async, call);
    EXPECT_TRUE(
        eventually([&] { return workspace.counters().waits > before || has_ended(waiting); }));
    // A wait is counted a moment before the driver hears of it.
    let_other_threads_run();
    EXPECT_FALSE(has_ended(waiting));
    return waiting;
  }
};

TEST_F(Threads, RunOnOneWorkspaceWithSharedWeights) {
  const Array weights(kCount, 1000);
  on_threads(4, [&](uint32_t thread) {
    for (uint32_t round = 0; round < 20; ++round) {
      const Buffer shared = Buffer::wrap(workspace, weights, ZCOPY_READ);
      const Array y(kCount, 0, size_t{4} * round);
      Io io(workspace);
      io.set_output("y", y);
      io.run([&](auto& run) { add(shared.mem(), run["y"], kCount, thread + round); });
      ASSERT_EQ(words(y), ramp(kCount, 1000 + thread + round));
    }
  });
}

// Where the driver has no callbacks, as under Wine, each release starts a thread that ends at once.
// Staged on NVIDIA, this hangs without the quirk callback-deadlock.
TEST_F(Threads, EveryCallbackComesWhenKernelsEndDuringTheReleases) {
  on_threads(8, [&](uint32_t) {
    const Array array(16);
    for (uint32_t round = 1; round <= 100; ++round) {
      ReleaseSignal signal;
      {
        const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE, signal.options());
        add(buffer.mem(), buffer.mem(), array.size(), 1);
      }
      ASSERT_TRUE(signal.comes());
      ASSERT_EQ(words(array), ramp(array.size(), round));
    }
  });
}

TEST_F(Threads, ReadOneBufferTogether) {
  const Array array(kCount);
  const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  add(buffer.mem(), buffer.mem(), kCount, 5);
  on_threads(4, [&](uint32_t) {
    for (int round = 0; round < 50; ++round)
      ASSERT_EQ(words(buffer.read<uint32_t>()), ramp(kCount, 5));
  });
  EXPECT_EQ(workspace.counters().maps, workspace.counters().unmaps);
}

// Under the checker, each query hides the host's version of whatever the device has written.
TEST_F(Threads, InoutKeepsItsBytesWhileAnotherThreadAsksAboutAnEvent) {
  constexpr uint32_t kRuns = 300;
  const Array array(64);
  Io io(workspace);
  io.set_inout("x", array);
  cl::UserEvent ended(tools::context_of(workspace));
  ended.setStatus(CL_COMPLETE);
  std::atomic<bool> is_done = false;
  on_threads(2, [&](uint32_t thread) {
    if (thread == 0) {
      EXPECT_NO_THROW({
        for (uint32_t i = 0; i < kRuns; ++i)
          io.run([&](auto& run) { add(run["x"], run["x"], array.size(), 1); });
      });
      is_done = true;
    }
    for (; !is_done; std::this_thread::yield()) ended.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>();
  });
  EXPECT_EQ(words(array), ramp(array.size(), kRuns));
}

TEST_F(Threads, EndDoesNotWaitForWhatAnotherThreadEnqueuesLater) {
  if (cl::Device(workspace.device(), true).getInfo<CL_DEVICE_TYPE>() != CL_DEVICE_TYPE_CPU)
    GTEST_SKIP() << "on a GPU, that is up to the driver's clFinish";
  const Array y(kCount);
  Io io(workspace);
  io.set_output("y", y);
  auto run = io.begin();
  Gate earlier(queue());
  const auto ending = start_waiting([&] { run.end(); });
  const Gate later(queue());
  earlier.open();
  EXPECT_TRUE(ends(ending));
}

TEST_F(Threads, BlockedBufferDoesNotHoldUpAnother) {
  const Array stuck(kCount);
  const Array free(kCount);
  Buffer blocked = Buffer::wrap(workspace, stuck, ZCOPY_READ_WRITE);
  Gate gate(queue());
  add(blocked.mem(), blocked.mem(), kCount, 1);
  const auto releasing = start_waiting([&] { blocked.release(); });
  const Buffer other = Buffer::wrap(workspace, free, ZCOPY_READ_WRITE);
  auto [view, ready] = other.map_async<uint32_t>(ZCOPY_READ);
  gate.open();
  ready.wait();
  EXPECT_EQ(words(view), ramp(kCount, 0));
}

}  // namespace
}  // namespace zcopy::test::thread_test
