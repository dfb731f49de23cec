// The library's use of the C library and the system, where no real driver can be loaded.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <zcopy/zcopy.hpp>

#include "bare/host_driver.hpp"
#include "support/waiting.hpp"

namespace zcopy::test {
namespace {

using Words = std::vector<uint32_t>;
constexpr size_t kCount = 1 << 16;
constexpr size_t kBytes = 4 * kCount;

Words ramp(uint32_t first) {
  Words words(kCount);
  std::iota(words.begin(), words.end(), first);
  return words;
}

Words contents(const Buffer& buffer) {
  const auto view = buffer.read<uint32_t>();
  return {view.begin(), view.end()};
}

TEST(Bare, RunsGiveTheRightBytesInPlaceAndStaged) {
  for (const int staged : {0, 1}) {
    WorkspaceOptions options;
    options.force_staging = staged;
    const Workspace workspace(options);
    HostVector<uint32_t> x(kCount);
    HostVector<uint32_t> y(kCount);
    Io io(workspace);
    io.set_input("x", x);
    io.set_output("y", y);
    for (const uint32_t first : {1U, 70U}) {
      std::iota(x.begin(), x.end(), first);
      io.run([&](const auto& run) {
        clEnqueueCopyBuffer(workspace.queue(), run["x"], run["y"], 0, 0, kBytes, 0, nullptr,
                            nullptr);
      });
      EXPECT_TRUE(Words(y.begin(), y.end()) == ramp(first));
    }
    EXPECT_EQ(io.placement("y").placement, staged != 0 ? ZCOPY_STAGED : ZCOPY_IN_PLACE);
  }
}

TEST(Bare, FilesWorkPastFourGibibytes) {
  constexpr uint64_t kOffset = (uint64_t{5} << 30) + 4096;
  std::string path = ::testing::TempDir() + "zcopy-test-XXXXXX";
  const int fd = mkstemp(path.data());
  ASSERT_EQ(pwrite(fd, ramp(3).data(), kBytes, kOffset), ssize_t{kBytes});
  const Workspace workspace;
  const Buffer weights = Buffer::open_file(workspace, path.c_str(), kOffset);
  EXPECT_EQ(weights.placement(), ZCOPY_IN_PLACE);
  EXPECT_TRUE(contents(weights) == ramp(3));
  if (sizeof(size_t) == 4) {
    EXPECT_THROW(Buffer::open_file(workspace, path.c_str()), Error);
  }
  unlink(path.c_str());
  close(fd);
}

TEST(Bare, ReleaseCallbackComesOnce) {
  HostVector<uint32_t> array(kCount);
  std::atomic<int> calls{0};
  BufferOptions options;
  options.release_user_data = &calls;
  options.release_callback = [](void* count) { ++*static_cast<std::atomic<int>*>(count); };
  Buffer::wrap(Workspace(), array, ZCOPY_READ, options);
  eventually([&] { return calls > 0; });
  EXPECT_EQ(calls, 1);
}

TEST(Bare, ErrorsReachCAsStatuses) {
  zcopy_buffer* buffer = nullptr;
  EXPECT_EQ(zcopy_buffer_open_file(Workspace().get(), "/no/such/file", 0, 1, nullptr, &buffer),
            ZCOPY_ERROR_FILE);
  EXPECT_NE(std::string(zcopy_last_error()).find("No such file"), std::string::npos);
  EXPECT_EQ(zcopy_buffer_allocate(Workspace().get(), SIZE_MAX - 1, ZCOPY_READ, nullptr, &buffer),
            ZCOPY_ERROR_TOO_LARGE);
}

TEST(Bare, ChildOfAForkIsRefused) {
  const Workspace workspace;
  zcopy_workspace* other = nullptr;
  if (fork() == 0) _exit(zcopy_workspace_create(nullptr, &other));
  int status = 0;
  wait(&status);
  EXPECT_EQ(WEXITSTATUS(status), ZCOPY_ERROR_FORKED);
}

}  // namespace
}  // namespace zcopy::test

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  if (zcopy_use_opencl_functions(zcopy::test::find_host_function, nullptr) != ZCOPY_OK) {
    std::cerr << zcopy_last_error() << '\n';
    return 1;
  }
  std::cout << "device: " << zcopy::Workspace().device_name() << '\n';
  return RUN_ALL_TESTS();
}
