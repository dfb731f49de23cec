// Every access to a dma-buf's mapping must lie inside the kernel's sync calls. This program takes
// over ioctl, and keeps the producer's bytes out of the mapping except inside those calls.
#include <linux/dma-buf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>

#include "support/routes.hpp"

namespace zcopy::test::dma_buf_test {
namespace {

constexpr size_t kBytes = 8192;

struct Cache {
  std::mutex mutex;
  const MemoryFile* mapping = nullptr;
  Bytes memory;
  int depth = 0;

  void sync(uint64_t flags) {
    if ((flags & DMA_BUF_SYNC_END) == 0) {
      if (depth++ == 0) mapping->write(memory);
      return;
    }
    if ((flags & DMA_BUF_SYNC_WRITE) != 0) memory = mapping->read(kBytes);
    if (--depth == 0) mapping->write(Bytes(kBytes, 0xee));
  }
} cache;

class DmaBuf : public ::testing::WithParamInterface<bool>, public OnQueue {
 protected:
  DmaBuf() {
    options.force_staging = GetParam() ? 1 : 0;
    const std::scoped_lock lock(cache.mutex);
    cache.mapping = &file;
    cache.memory = pattern(kBytes, 1);
  }
  ~DmaBuf() override {
    EXPECT_TRUE(ends());
    const std::scoped_lock lock(cache.mutex);
    cache.mapping = nullptr;
  }

  static bool ends() {
    return eventually([] {
      const std::scoped_lock lock(cache.mutex);
      return cache.depth == 0;
    });
  }

  const MemoryFile file{Bytes(kBytes, 0xee)};
  BufferOptions options;
};

INSTANTIATE_TEST_SUITE_P(Staged, DmaBuf, ::testing::Bool());

TEST_P(DmaBuf, FirstBytesMapsAndRunsAreInsideTheSyncCalls) {
  const Buffer frame = Buffer::import(workspace, file.external(kBytes), ZCOPY_READ_WRITE, options);
  bump(queue(), frame, 1);
  Io io(workspace);
  io.set_inout("x", frame);
  ASSERT_TRUE(ends());
  EXPECT_EQ(cache.memory, bumped(pattern(kBytes, 1), 1));
  EXPECT_EQ(contents(frame), bumped(pattern(kBytes, 1), 1));
  std::ranges::copy(pattern(kBytes, 5), frame.overwrite<uint8_t>().begin());
  ASSERT_TRUE(ends());
  EXPECT_EQ(cache.memory, pattern(kBytes, 5));
  io.run([&](auto&) { bump(queue(), frame, 1); });
  EXPECT_EQ(cache.memory, pattern(kBytes, 6));
}

TEST_P(DmaBuf, ReadsInFlightStayInside) {
  const Buffer frame = Buffer::import(workspace, file.external(kBytes), ZCOPY_READ, options);
  const Array y(kBytes / 4);
  Io io(workspace);
  io.set_input("x", frame);
  io.set_output("y", y);
  io.placement("y");
  ASSERT_TRUE(ends());
  Gate gate(queue());
  auto run = io.begin();
  add(run["x"], run["y"], y.size(), 0);
  run.end_async();
  gate.open();
  io.wait();
  const auto* seen = reinterpret_cast<const uint8_t*>(y.data());
  EXPECT_EQ(Bytes(seen, seen + kBytes), pattern(kBytes, 1));
}

}  // namespace
}  // namespace zcopy::test::dma_buf_test

extern "C" __attribute__((visibility("default"))) int ioctl(int fd, unsigned long request,
                                                            ...) noexcept {
  using zcopy::test::dma_buf_test::cache;
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  const std::scoped_lock lock(cache.mutex);
  if (request != DMA_BUF_IOCTL_SYNC || cache.mapping == nullptr)
    return static_cast<int>(syscall(SYS_ioctl, fd, request, argument));
  cache.sync(static_cast<dma_buf_sync*>(argument)->flags);
  return 0;
}
