// Long and large runs, which CTest leaves out. docs/testing.md says how to run them.
#include <malloc.h>
#include <sys/resource.h>

#include <fstream>

#include "support/routes.hpp"

namespace zcopy::test::endurance_test {
namespace {

constexpr size_t kCount = 1024;

using Endurance = OnQueue;

TEST_F(Endurance, MillionRunsKeepMemoryAndHandlesFlat) {
  const Array x(kCount);
  const Array y(kCount);
  Io io(workspace);
  io.set_output("y", y);
  cl::Kernel kernel = kernel_named("add");
  const auto usage_after = [&](uint32_t runs) {
    for (uint32_t run = 0; run < runs; ++run) {
      if (run % 100 == 0) io.set_input("x", x);
      x[0] = run;
      auto open = io.begin();
      tools::launch(queue(), kernel, kCount, open["x"], open["y"], cl_uint{1});
      run % 2 == 0 ? open.end() : (open.end_async(), io.wait());
      if (y[0] != run + 1) throw std::runtime_error("run " + std::to_string(run) + " is stale");
    }
    return std::pair(mallinfo2().uordblks, layer() != nullptr ? layer()->live_handles.load() : 0);
  };
  const auto warm = usage_after(20000);
  const auto end = usage_after(1000000);
  std::cout << "heap bytes: " << warm.first << " to " << end.first
            << "; handles, if the test layer "
            << "is loaded: " << warm.second << " to " << end.second << '\n';
  EXPECT_LT(end.first, warm.first + 500000);
  EXPECT_EQ(end.second, warm.second);
}

TEST_F(Endurance, SixteenThreadsOnSharedAndSeparateBuffers) {
  const Array weights(kCount, 1000);
  const Buffer shared = Buffer::wrap(workspace, weights, ZCOPY_READ);
  const Pool pool(workspace);
  on_threads(16, [&](uint32_t thread) {
    const Stream stream(workspace);
    const Array y(kCount);
    Io io(workspace);
    if (thread % 2 == 0) stream.take(io);
    for (uint32_t round = 0; round < 1000; ++round) {
      const Buffer own = Buffer::allocate(workspace, y.bytes(), ZCOPY_READ_WRITE,
                                          BufferOptions(static_cast<zcopy_use>(round % 5)));
      add(shared.mem(), own.mem(), kCount, thread);
      ASSERT_EQ(words(own.read<uint32_t>()), ramp(kCount, 1000 + thread));
      ASSERT_EQ(words(shared.read<uint32_t>()), ramp(kCount, 1000));

      const Buffer scratch = pool.allocate(stream, y.bytes());
      stream.copy_async(at(scratch), at(own), y.bytes()).wait();
      io.set_output("y", y);
      io.run([&](auto& run) {
        test::add(thread % 2 == 0 ? stream.queue() : queue(), scratch.mem(), run["y"], kCount,
                  round);
      });
      ASSERT_EQ(words(y), ramp(kCount, 1000 + thread + round));
    }
  });
}

TEST_F(Endurance, BufferOverFourGibibytes) {
  const Array array((size_t{1} << 30) + (1 << 20));
  const auto wrong_after = [&](uint32_t added) {
    size_t wrong = 0;
    for (size_t i = 0; i < array.size(); ++i) wrong += array[i] != i + added;
    return wrong;
  };
  Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  add(buffer.mem(), buffer.mem(), array.size(), 1);
  const Buffer tail = buffer.view(array.bytes() - 4 * kCount, 4 * kCount);
  EXPECT_EQ(words(tail.read<uint32_t>()), ramp(kCount, array.size() - kCount + 1));
  Io io(workspace);
  io.set_input("x", buffer);
  io.set_output("y", buffer);
  run_add(io, array.size(), 2);
  EXPECT_EQ(wrong_after(3), 0U);
  buffer.release();
  Pipeline(workspace).run(
      {input(array.data()), output(array.data())}, array.size(),
      [](auto& chunk) { test::add(chunk.queue, chunk.mems[0], chunk.mems[1], chunk.items, 4); });
  EXPECT_EQ(wrong_after(7), 0U);
}

// Caps the address space a little above what is in use, for as long as it lives.
class Cap {
 public:
  Cap() {
    size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &before_);
    const rlimit capped{pages * getpagesize() + (size_t{256} << 20), before_.rlim_max};
    setrlimit(RLIMIT_AS, &capped);
  }
  Cap(const Cap&) = delete;
  ~Cap() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

TEST_F(Endurance, MemoryRunsOutWithAnErrorAndComesBack) {
  const Array x(kCount);
  const Array y(kCount);
  Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  run_add(io, kCount, 0);
  for (const zcopy_use use : {ZCOPY_USE_GENERAL, ZCOPY_USE_STREAMED, ZCOPY_USE_INTERMEDIATE}) {
    SCOPED_TRACE(zcopy_use_name(use));
    std::vector<Buffer> held;
    held.reserve(100);
    const auto allocate = [&] {
      held.push_back(Buffer::allocate(workspace, 48 << 20, ZCOPY_READ_WRITE, BufferOptions(use)));
      held.back().overwrite<char>()[0] = 1;
    };
    allocate();
    const Cap cap;
    zcopy_status status = ZCOPY_OK;
    while (status == ZCOPY_OK && held.size() < 100) status = status_of(allocate);
    EXPECT_EQ(status, ZCOPY_ERROR_OUT_OF_MEMORY) << zcopy_last_error();
    std::cout << "after " << held.size() << " buffers: " << zcopy_last_error() << '\n';
    held.clear();
    run_add(io, kCount, use + 1);
    EXPECT_EQ(words(y), ramp(kCount, use + 1));
    EXPECT_NO_THROW(allocate());
  }
}

}  // namespace
}  // namespace zcopy::test::endurance_test
