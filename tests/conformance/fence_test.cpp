// Runs that wait for a producer, and fences. An eventfd stands in for a sync file; tests/camera has
// real ones.
#include "support/routes.hpp"

#ifndef _WIN32
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#endif

namespace zcopy::test::fence_test {
namespace {

SUITE_ON_BOTH_QUEUES(AsyncFences);

constexpr size_t kCount = 1024;

TEST_P(AsyncFences, RunSeesWhatIsWrittenBeforeItsEvent) {
  const Array x(kCount);
  const Array y(kCount);
  Io io(workspace);
  io.set_output("y", y);
  for (const uint32_t round : {100U, 200U, 300U}) {
    if (round != 200) io.set_input("x", x);
    io.placement("x");  // This makes the cl_mem, which may take the old bytes.
    cl::UserEvent ready(tools::context_of(workspace));
    const auto producer = std::async(std::launch::async, [&] {
      let_other_threads_run();
      x.fill(round);
      ready.setStatus(CL_COMPLETE);
    });
    auto run = io.begin_after({ready()});
    add(run["x"], run["y"], kCount, 1);
    run.end();
    EXPECT_EQ(words(y), ramp(kCount, round + 1));
  }
}

TEST_P(AsyncFences, FailedEventRefusesTheRun) {
  cl::UserEvent ready(tools::context_of(workspace));
  ready.setStatus(-1);
  Io io(workspace);
  EXPECT_FAILS(io.begin_after({ready()}), ZCOPY_ERROR_COMMAND_FAILED, "");
  io.run([](auto&) {});
}

#ifdef _WIN32
TEST_P(AsyncFences, WindowsHasNone) {
  const MemoryFile file(Bytes(1));
  EXPECT_FAILS(import_fence(workspace, file.fd), ZCOPY_ERROR_UNSUPPORTED, "no sync files");
}
#else
bool is_readable(int fd) {
  pollfd query{fd, POLLIN, 0};
  return poll(&query, 1, 0) == 1;
}

cl_int state_of(const Event& event) {
  return cl::Event(event.get(), true).getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>();
}

TEST_P(AsyncFences, FenceInAndFenceOutNeedNoWaitOfTheHosts) {
  const Array x(kCount);
  const Array y(kCount);
  Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  if (io.placement("x").placement != ZCOPY_IN_PLACE)
    GTEST_SKIP() << "an upload waits for the fence";
  const int fence = eventfd(0, 0);
  auto run = io.begin_after(import_fence(workspace, fence));
  add(run["x"], run["y"], kCount, 1);
  const int done = export_fence(workspace, run.end_async().get());
  let_other_threads_run();
  EXPECT_FALSE(is_readable(done));
  x.fill(7);
  eventfd_write(fence, 1);
  EXPECT_TRUE(eventually([&] { return is_readable(done); }));
  io.wait();
  EXPECT_EQ(words(y), ramp(kCount, 8));
  close(fence);
  close(done);
}

TEST_P(AsyncFences, FencesSignalInAnyOrder) {
  const std::array fences{eventfd(0, 0), eventfd(0, 0), eventfd(1, 0)};
  const Event never = import_fence(workspace, fences[0]);
  const Event soon = import_fence(workspace, fences[1]);
  EXPECT_EQ(state_of(import_fence(workspace, fences[2])), CL_COMPLETE);
  EXPECT_EQ(state_of(import_fence(workspace, -1)), CL_COMPLETE);
  eventfd_write(fences[1], 1);
  soon.wait();
  EXPECT_GT(state_of(never), CL_COMPLETE);
  const int ended = export_fence(workspace, soon.get());
  EXPECT_TRUE(eventually([&] { return is_readable(ended); }));
  eventfd_write(fences[0], 1);
  never.wait();
  for (const int fd : {fences[0], fences[1], fences[2], ended}) close(fd);
}

TEST_P(AsyncFences, WhatIsNoFenceIsRefused) {
  const MemoryFile file(Bytes(1));
  EXPECT_FAILS(import_fence(workspace, file.fd), ZCOPY_ERROR_FILE, "pass a sync file");
  EXPECT_FAILS(import_fence(workspace, 987654), ZCOPY_ERROR_FILE, "pass an open one");
}

TEST_P(AsyncFences, ProducerThatDiesGivesAFailedEvent) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Event event = import_fence(workspace, ends[0]);
  for (const int end : ends) close(end);
  EXPECT_THROW(event.wait(), Error);
}
#endif

}  // namespace
}  // namespace zcopy::test::fence_test
