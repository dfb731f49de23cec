// What needs a real Linux kernel with dma-buf heaps and vgem. scripts/test-camera runs it in a
// virtual machine.
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/routes.hpp"

namespace zcopy::test::kernel_test {
namespace {

constexpr size_t kBytes = 8192;

// A device that is writing a dma-buf, or only reading it, as Linux's vgem driver can pretend to be.
class Producer {
 public:
  explicit Producer(int dma_buf, bool is_writing = true) {
    // These follow drm.h and vgem_drm.h.
    struct {
      uint32_t handle, flags;
      int32_t fd;
    } prime{0, 0, dma_buf};
    EXPECT_EQ(ioctl(device_, _IOWR('d', 0x2e, decltype(prime)), &prime), 0);
    struct {
      uint32_t handle, writes, fence, pad;
    } attach{prime.handle, is_writing ? 1U : 0U, 0, 0};
    EXPECT_EQ(ioctl(device_, _IOWR('d', 0x41, decltype(attach)), &attach), 0);
    fence_ = attach.fence;
    dma_buf_export_sync_file exported{DMA_BUF_SYNC_READ, -1};
    EXPECT_EQ(ioctl(dma_buf, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &exported), 0);
    sync_file = exported.fd;
  }
  Producer(const Producer&) = delete;
  ~Producer() {
    close(sync_file);
    close(device_);
  }

  void finish() const {
    struct {
      uint32_t fence, flags;
    } signal{fence_, 0};
    EXPECT_EQ(ioctl(device_, _IOW('d', 0x42, decltype(signal)), &signal), 0);
  }

  int sync_file;

 private:
  int device_ = open("/dev/dri/card0", O_RDWR);
  uint32_t fence_;
};

class RealKernel : public OnQueue {
 protected:
  RealKernel() { io.set_inout("x", buffer); }
  ~RealKernel() override {
    munmap(pages, kBytes);
    close(fd);
  }

  static bool is_pending(const Event& event) {
    let_other_threads_run();
    return cl::Event(event.get(), true).getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() > CL_COMPLETE;
  }

  const Buffer buffer =
      Buffer::allocate_external(workspace, ZCOPY_EXTERNAL_DMA_BUF, nullptr, kBytes);
  const int fd = buffer.export_memory().fd;
  uint8_t* const pages =
      static_cast<uint8_t*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
  Io io{workspace};
};

TEST_F(RealKernel, HeapsMemoryIsInPlaceAndReachesAnotherProcess) {
  EXPECT_EQ(buffer.placement(), ZCOPY_IN_PLACE) << buffer.placement_reason();
  std::ranges::copy(pattern(kBytes, 1), buffer.overwrite<uint8_t>().begin());
  io.run([&](auto&) { bump(queue(), buffer, 1); });
  const Bytes expected = bumped(pattern(kBytes, 1), 1);
  const pid_t child = fork();
  if (child == 0) {
    const void* theirs = mmap(nullptr, kBytes, PROT_READ, MAP_SHARED, fd, 0);
    _exit(std::memcmp(theirs, expected.data(), kBytes) == 0 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(RealKernel, RunWaitsForASyncFile) {
  const Producer producer(fd);
  const Event ready = import_fence(workspace, producer.sync_file);
  const Event by_dma_buf = import_fence(workspace, fd);
  EXPECT_TRUE(is_pending(ready));
  EXPECT_TRUE(is_pending(by_dma_buf));
  const auto writing = std::async(std::launch::async, [&] {
    let_other_threads_run();
    std::ranges::copy(pattern(kBytes, 5), pages);
    producer.finish();
  });
  auto run = io.begin_after(ready);
  bump(queue(), buffer, 1);
  run.end();
  by_dma_buf.wait();
  EXPECT_EQ(contents(buffer), bumped(pattern(kBytes, 5), 1));
}

TEST_F(RealKernel, RunWaitsForADmaBufsWritersAndReadersByEveryRoute) {
  for (const auto& [extensions, route] :
       {std::pair("", ZCOPY_ROUTE_USE_HOST_PTR),
        {"cl_khr_external_memory_dma_buf", ZCOPY_ROUTE_KHR_DMA_BUF},
        {"cl_arm_import_memory_dma_buf", ZCOPY_ROUTE_ARM_IMPORT},
        {"cl_qcom_dmabuf_host_ptr", ZCOPY_ROUTE_QCOM_HOST_PTR}}) {
    SCOPED_TRACE(zcopy_route_name(route));
    layer()->extensions = extensions;
    const Workspace imitated = Workspace::adopt(queue());
    const Buffer memory =
        Buffer::allocate_external(imitated, ZCOPY_EXTERNAL_DMA_BUF, nullptr, kBytes - kQcomPadding);
    ASSERT_EQ(memory.route(), route);
    const int theirs = memory.export_memory().fd;
    auto* first =
        static_cast<uint8_t*>(mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, theirs, 0));
    Io steps(imitated);
    steps.set_inout("x", memory);
    for (const bool is_writing : {true, false}) {
      *first = 1;
      const Producer other(theirs, is_writing);
      std::atomic<bool> has_returned{false};
      auto seen = std::async(std::launch::async, [&] {
        // Only zcopy's own mapping makes the calls block. vgem's fence gives up after ten seconds.
        if (memory.route() != ZCOPY_ROUTE_USE_HOST_PTR)
          eventually([&] { return has_returned.load(); });
        let_other_threads_run();
        const uint8_t before = *first;
        if (is_writing) *first = 5;
        other.finish();
        return before;
      });
      auto run = steps.begin();
      bump(queue(), memory, 1);
      run.end_async();
      has_returned = true;
      steps.wait();
      EXPECT_EQ(seen.get(), 1);
      EXPECT_EQ(*first, is_writing ? 6 : 2);
    }
    munmap(first, 1);
    close(theirs);
  }
  layer()->extensions = "";
}

TEST_F(RealKernel, DriverWithSemaphoresWaitsAndSignalsItself) {
  layer()->extensions =
      "cl_khr_semaphore cl_khr_external_semaphore cl_khr_external_semaphore_sync_fd";
  const Workspace imitated = Workspace::adopt(queue());
  const Producer producer(fd);
  const Event ready = import_fence(imitated, producer.sync_file);
  bool is_sync_file = false;
  pollfd done{export_fence(imitated, ready.get(), &is_sync_file), POLLIN, 0};
  EXPECT_TRUE(is_sync_file);
  EXPECT_EQ(layer()->semaphores, 2U);
  let_other_threads_run();
  EXPECT_EQ(poll(&done, 1, 0), 0);
  // A later fence does not wait for this one.
  const Buffer other =
      Buffer::allocate_external(workspace, ZCOPY_EXTERNAL_DMA_BUF, "system", kBytes);
  const int other_fd = other.export_memory().fd;
  const Producer quick(other_fd);
  const Event sooner = import_fence(imitated, quick.sync_file);
  quick.finish();
  sooner.wait();
  EXPECT_TRUE(is_pending(ready));
  producer.finish();
  EXPECT_TRUE(eventually([&] { return poll(&done, 1, 0) == 1; }));
  close(done.fd);
  close(other_fd);
  layer()->extensions = "";
}

}  // namespace
}  // namespace zcopy::test::kernel_test
