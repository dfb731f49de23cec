// Fences and events whose producer fails, or is never heard of again. A pipe stands in for a fence.
#include "support/routes.hpp"

#ifndef _WIN32
#include <unistd.h>

#include <filesystem>

namespace zcopy::test::dead_producer_test {
namespace {

constexpr size_t kCount = 1024;

struct Producer {
  Producer() {
    if (pipe(ends.data()) != 0) throw std::runtime_error("there are no more pipes");
  }
  Producer(const Producer&) = delete;
  ~Producer() {
    close(fence());
    if (ends[1] >= 0) die();
  }

  int fence() const { return ends[0]; }
  void signal() const { EXPECT_EQ(write(ends[1], "x", 1), 1); }
  void die() { close(std::exchange(ends[1], -1)); }

  std::array<int, 2> ends{};
};

class AsyncDeadProducers : public ::testing::Test {
 protected:
  AsyncDeadProducers() {
    io.set_input("x", x);
    io.set_output("y", y);
  }

  // A failed event can spoil its queue, so each test has its own.
  const Workspace workspace = Workspace::adopt(Stream(shared_workspace()).queue());
  const Array x{kCount, 100};
  const Array y{kCount};
  Io io{workspace};
};

TEST_F(AsyncDeadProducers, FenceFailsTheRun) {
  for (const bool async : {false, true}) {
    Producer producer;
    const Event ready = import_fence(workspace, producer.fence());
    const auto death = std::async(std::launch::async, [&] {
      let_other_threads_run();
      producer.die();
    });
    // Where the input is uploaded, it is the beginning that waits and fails.
    EXPECT_EQ(status_of([&] {
                auto run = io.begin_after(ready);
                add(workspace.queue(), run["x"], run["y"], kCount, 1);
                if (!async) return run.end();
                run.end_async();
                io.wait();
              }),
              ZCOPY_ERROR_COMMAND_FAILED);
    EXPECT_EQ(words(x), ramp(kCount, 100));
  }
}

TEST_F(AsyncDeadProducers, ReleasedFencesLeaveFewDescriptors) {
  const auto open_descriptors = [] {
    const std::filesystem::directory_iterator list("/proc/self/fd");
    return std::distance(begin(list), end(list));
  };
  const Producer awaited;
  const Producer silent;
  // Its event is released at once too, but a command waits for it.
  const Stream stream(workspace);
  const Event joined = stream.join(import_fence(workspace, awaited.fence()));
  const auto before = open_descriptors();
  for (int i = 0; i < 200; ++i) import_fence(workspace, silent.fence());
  awaited.signal();
  joined.wait();

  // The newest 64 are spared for a while, and each import looks at a few of the others.
  EXPECT_TRUE(eventually([&] {
    import_fence(workspace, silent.fence());
    return open_descriptors() < before + 100;
  }));
}

TEST_F(AsyncDeadProducers, FenceIsKeptForAReleasedStream) {
  const Producer awaited;
  const Producer silent;
  cl::Event marker;
  {
    const Stream stream(workspace);
    const std::vector<cl::Event> fence{
        cl::Event(import_fence(workspace, awaited.fence()).detach())};
    cl::CommandQueue(stream.queue(), true).enqueueMarkerWithWaitList(&fence, &marker);
  }
  for (int i = 0; i < 100; ++i) import_fence(workspace, silent.fence());
  let_other_threads_run();
  awaited.signal();
  EXPECT_NO_THROW(marker.wait());
}

}  // namespace
}  // namespace zcopy::test::dead_producer_test
#endif
