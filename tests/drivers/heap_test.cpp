// zcopy's own use of the heap. This program replaces operator new to watch it.
#include <dlfcn.h>
#include <execinfo.h>
#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "support/routes.hpp"

namespace {

thread_local bool watching = false;
thread_local size_t allocations_by_zcopy = 0;

// The allocation belongs to the first caller outside this program and the C++ library.
bool called_by_zcopy() {
  std::array<void*, 8> frames{};
  const int depth = backtrace(frames.data(), frames.size());
  for (void* frame : std::span(frames).first(depth)) {
    Dl_info where{};
    if (dladdr(frame, &where) == 0) continue;
    const std::string_view file = where.dli_fname;
    if (file.find("/libzcopy.so") != std::string_view::npos) return true;
    if (file.find(".so") != std::string_view::npos &&
        file.find("libstdc++") == std::string_view::npos)
      break;
  }
  return false;
}

}  // namespace

[[gnu::noinline]] void* operator new(size_t bytes) {
  if (watching && called_by_zcopy()) ++allocations_by_zcopy;
  if (void* block = std::malloc(bytes + 1)) return block;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

namespace zcopy::test {
namespace {

using Heap = OnQueue;

size_t allocations_in(const std::function<void()>& work) {
  allocations_by_zcopy = 0;
  watching = true;
  work();
  watching = false;
  return allocations_by_zcopy;
}

TEST_F(Heap, SteadyRunAllocatesNothing) {
  const Array x(1024);
  const std::array<Buffer, 2> ring{Buffer::allocate(workspace, 4096),
                                   Buffer::allocate(workspace, 4096)};
  Io io(workspace);
  io.set_input("x", x);
  // Tracing each of the compiler's allocations would take minutes.
  kernel_named("add");
  const auto frames = [&] {
    for (const Buffer& frame : ring) {
      io.set_output("y", frame);
      run_add(io, 1024, 1);
    }
  };
  EXPECT_GT(allocations_in(frames), 0U);
  EXPECT_EQ(allocations_in(frames), 0U);
}

size_t kibibytes_of(const char* figure) {
  std::ifstream status("/proc/self/status");
  std::string word;
  size_t kibibytes = 0;
  while (status >> word && word != figure) {
  }
  status >> kibibytes;
  return kibibytes;
}

size_t private_kibibytes() { return kibibytes_of("RssAnon:"); }
size_t mapped_kibibytes() { return kibibytes_of("RssFile:") + kibibytes_of("RssShmem:"); }

TEST_F(Heap, FileThatIsCopiedIsNotHeldTwice) {
  constexpr size_t kItems = size_t{16} << 20;
  const MemoryFile file({});
  const std::string path = "/proc/self/fd/" + std::to_string(file.fd);
  const std::vector<uint32_t> numbers(kItems, 5);
  ASSERT_EQ(write(file.fd, numbers.data(), 4 * kItems), static_cast<ssize_t>(4 * kItems));
  BufferOptions options;
  options.force_staging = 1;

  const size_t before = mapped_kibibytes();
  const Buffer whole = Buffer::open_file(workspace, path.c_str(), 0, ZCOPY_REST_OF_FILE, options);
  EXPECT_LT(mapped_kibibytes(), before + (16U << 10));
  EXPECT_EQ(whole.read<uint32_t>()[kItems - 1], 5U);
}

TEST_F(Heap, MappedWeightsTakeNoPrivateMemory) {
  if (expected_placement() != ZCOPY_IN_PLACE) GTEST_SKIP() << "only in place is there no copy";
  constexpr size_t kFileBytes = size_t{1} << 30;
  constexpr size_t kStride = kFileBytes / 500 / 32 * 32;
  const MemoryFile file({});
  const std::string path = "/proc/self/fd/" + std::to_string(file.fd);
  ASSERT_EQ(ftruncate(file.fd, kFileBytes), 0);
  const Buffer out = Buffer::allocate(workspace, 4096);
  add(out.mem(), out.mem(), 1024, 0).wait();
  BufferOptions options;
  options.kernel_alignment = 32;

  const size_t before = private_kibibytes();
  const Buffer whole = Buffer::open_file(workspace, path.c_str());
  std::vector<Buffer> tensors;
  for (size_t i = 0; i < 500; ++i) {
    tensors.push_back(whole.view(i * kStride, kStride));
    tensors.push_back(Buffer::open_file(workspace, path.c_str(), i * kStride, kStride, options));
    add(tensors.back().mem(), out.mem(), 1024, 1);
  }
  add(whole.mem(), out.mem(), 1024, 7);
  EXPECT_EQ(out.read<uint32_t>()[0], 7U);
  const size_t added = std::max(before, private_kibibytes()) - before;
  std::cout << "private memory added: " << added << " KiB\n";
  EXPECT_LT(added, 16U << 10);
}

TEST_F(Heap, TenThousandCyclesDoNotGrow) {
  const Array array(1024);
  const auto cycles = [&](int count) {
    for (int i = 0; i < count; ++i) {
      const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
      add(buffer.mem(), buffer.mem(), 1024, 1);
    }
    return mallinfo2().uordblks;
  };
  const size_t warm = cycles(500);
  EXPECT_LT(cycles(10000), warm + 100000);
  EXPECT_EQ(words(array), ramp(1024, 10500));
}

TEST_F(Heap, AdoptingOneHandleAgainAndAgainDoesNotGrow) {
  const cl::Buffer raw(tools::context_of(workspace), CL_MEM_READ_WRITE, 4096);
  const auto cycles = [&](int count) {
    for (int i = 0; i < count; ++i) Buffer::adopt(workspace, raw());
    return mallinfo2().uordblks;
  };
  const size_t warm = cycles(500);
  EXPECT_LT(cycles(50000), warm + 100000);
}

std::set<std::filesystem::path> threads() {
  const std::filesystem::directory_iterator tasks("/proc/self/task");
  return {begin(tasks), end(tasks)};
}

TEST_F(Heap, CopyingThreadsCanBeTurnedOffAndSleepWhenIdle) {
  if (layer() == nullptr) GTEST_SKIP() << "only an imitated GPU copies through pinned memory";
  const Copies before = layer()->copies.exchange(Copies::kAtFirstLaunch);
  const Array array(size_t{8} << 20);
  const auto run_with_threads = [&](size_t limit) {
    WorkspaceOptions options;
    options.copy_threads = limit;
    Pipeline(Workspace::adopt(queue(), options))
        .run({input(array.data())}, array.size(), [](auto&) {});
  };
  run_with_threads(1);
  const auto earlier = threads();
  run_with_threads(3);
  // A thread that has ended stays in the list for a moment.
  const auto is_new = [&](const auto& thread) { return !earlier.contains(thread); };
  EXPECT_TRUE(eventually([&] { return std::ranges::count_if(threads(), is_new) == 2; }));
  EXPECT_TRUE(eventually(other_threads_sleep));
  layer()->copies = before;
}

}  // namespace
}  // namespace zcopy::test
