// Programs that do to their process what a checker may not expect.
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csetjmp>
#include <csignal>
#include <iostream>
#include <semaphore>

#include "cases.hpp"

namespace {

sigjmp_buf before_fault;

class ProcessCases : CaseSetup {
 public:
  using CaseSetup::CaseSetup;

  // The handler takes each fault for its own, while results are stale and are then overwritten.
  bool own_fault_handler() {
    const cl::Buffer data = wrap(y_);
    add(data, data);
    std::signal(SIGSEGV, [](int) { siglongjmp(before_fault, 1); });
    if (sigsetjmp(before_fault, 1) != 0) return false;
    std::ranges::fill(y_, 5);
    queue_.enqueueWriteBuffer(data, CL_TRUE, 0, kBytes, y_.data());
    return fetch(data) == 5;
  }

  bool system_calls_overwrite_stale_bytes() {
    const cl::Buffer data = wrap(y_);
    add(data, data);
    const iovec half{y_.data(), kBytes / 2};
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> zeros(std::fopen("/dev/zero", "r"),
                                                                std::fclose);
    const bool filled = getrandom(&y_[kCount / 2], kBytes / 2, 0) == kBytes / 2 &&
                        readv(fileno(zeros.get()), &half, 1) == kBytes / 2;
    queue_.enqueueWriteBuffer(data, CL_TRUE, 0, kBytes, y_.data());
    return filled && fetch(data) == 0;
  }

  // What a program can ask about its memory, its kernel and its build.
  bool what_it_sees() {
    const zcopy::Workspace workspace = zcopy::Workspace::adopt(queue_());
    const cl::Buffer in = wrap(x_), out = plain();
    const cl::Kernel kernel = bound("add", in, out);
    cl::Event launched;
    queue_.enqueueNDRangeKernel(kernel, cl::NullRange, kCount, cl::NullRange, nullptr, &launched);
    const bool right = fetch(out) == 1;
    const auto binary = program_.getInfo<CL_PROGRAM_BINARIES>()[0];
    std::cout << zcopy::Buffer::wrap(workspace, y_.data(), kBytes, ZCOPY_READ).placement() << ' '
              << kernel.getInfo<CL_KERNEL_NUM_ARGS>() << ' '
              << launched.getInfo<CL_EVENT_COMMAND_TYPE>() << ' '
              << (program_.getInfo<CL_PROGRAM_SOURCE>() == kSource) << ' '
              << program_.getBuildInfo<CL_PROGRAM_BUILD_OPTIONS>()[0].second << ' '
              << std::string(binary.begin(), binary.end()).find("zcopy_launch") << '\n';
    return right;
  }

  // It can no longer write any file, nor use a descriptor that the checker had opened.
  bool stale_read_after_giving_up_rights() {
    const cl::Buffer in = wrap(x_), out = wrap(y_);
    add(in, out);
    if (!faulty_) queue_.enqueueReadBuffer(out, CL_TRUE, 0, kBytes, y_.data());
    for (int fd = 3; fd < 256; ++fd) {
      std::array<char, 64> target{};
      const ssize_t length =
          readlink(("/proc/self/fd/" + std::to_string(fd)).c_str(), target.data(), target.size());
      if (length > 0 && std::string_view(target.data(), length).starts_with("socket:")) close(fd);
    }
    const rlimit no_bytes{0, 0};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &no_bytes);
    constexpr uid_t kNobody = 65534;
    return (getuid() != 0 || setuid(kNobody) == 0) && y_[9] == 1;
  }

  // The faulty one never learns that its launch has ended.
  bool exit_without_destructors() {
    const cl::Buffer buffer = filled(0);
    add(buffer, buffer);
    queue_.enqueueNDRangeKernel(bound("add", buffer, buffer), cl::NullRange, kCount);
    if (!faulty_) queue_.finish();
    _exit(0);
  }

  // A loop over the array before them would do that as it ends.
  bool prefetch_into_stale_results() {
    const cl::Buffer in = wrap(x_), out = wrap(y_);
    add(in, out);
    for (int i = 0; i < 100; ++i) __builtin_prefetch(&y_[i]);
    return fetch(out) == 1;
  }

  // The callback occupies PoCL's only thread, if it is given one, until the read is enqueued.
  bool callback_that_waits_for_host() {
    static std::binary_semaphore entered{0}, may_leave{0};
    const cl::Buffer buffer = filled(0);
    cl::UserEvent start(context_);
    const std::vector<cl::Event> after{start};
    cl::Event launched;
    queue_.enqueueNDRangeKernel(bound("add", buffer, buffer), cl::NullRange, kCount, cl::NullRange,
                                &after, &launched);
    launched.setCallback(CL_COMPLETE, [](cl_event, cl_int, void*) {
      entered.release();
      may_leave.acquire();
    });
    start.setStatus(CL_COMPLETE);
    entered.acquire();
    queue_.enqueueReadBuffer(buffer, CL_FALSE, 0, kBytes, y_.data());
    may_leave.release();
    queue_.finish();
    return y_[9] == 1;
  }

  bool read_behind_user_event() {
    const cl::Buffer buffer = filled(0);
    add(buffer, buffer);
    cl::UserEvent start(context_);
    const std::vector<cl::Event> after{start};
    queue_.enqueueReadBuffer(buffer, CL_FALSE, 0, kBytes, y_.data(), &after);
    start.setStatus(CL_COMPLETE);
    queue_.finish();
    return y_[9] == 1;
  }

  // Neither the other queue's launch nor the open user event has anything to do with the read.
  bool early_read_among_other_work() {
    const cl::Buffer buffer = filled(0), unrelated = filled(0);
    const cl::CommandQueue other(context_);
    cl::UserEvent open(context_);
    other.enqueueNDRangeKernel(bound("add", unrelated, unrelated), cl::NullRange, kCount);
    queue_.enqueueReadBuffer(buffer, CL_FALSE, 0, kBytes, y_.data());
    if (!faulty_) queue_.finish();
    const bool right = y_[kCount / 2] == 0;
    open.setStatus(CL_COMPLETE);
    queue_.finish();
    other.finish();
    return right;
  }

  bool svm_freed_by_callback() {
    void* block = clSVMAlloc(context_(), 0, kBytes, 0);
    const cl::Buffer in = filled(0);
    const cl::Kernel kernel(program_, "add");
    clSetKernelArg(kernel(), 0, sizeof(cl_mem), &in());
    clSetKernelArgSVMPointer(kernel(), 1, block);
    queue_.enqueueNDRangeKernel(kernel, cl::NullRange, kCount);
    const auto release = [](cl_command_queue, cl_uint, void** blocks, void* context) {
      clSVMFree(static_cast<cl_context>(context), blocks[0]);
    };
    return clEnqueueSVMFree(queue_(), 1, &block, release, context_(), 0, nullptr, nullptr) ==
               CL_SUCCESS &&
           queue_.finish() == CL_SUCCESS;
  }

  bool fork_with_stale_bytes() {
    const cl::Buffer in = wrap(x_), out = wrap(y_);
    add(in, out);
    const pid_t child = fork();
    if (child == 0) _exit(y_[9] >= 0 ? 0 : 1);
    int status = 1;
    waitpid(child, &status, 0);
    return status == 0 && fetch(out) == 1;
  }
};

}  // namespace

CaseTable process_cases() {
  return {CASE(ProcessCases, own_fault_handler),
          CASE(ProcessCases, system_calls_overwrite_stale_bytes),
          CASE(ProcessCases, what_it_sees),
          CASE(ProcessCases, stale_read_after_giving_up_rights),
          CASE(ProcessCases, exit_without_destructors),
          CASE(ProcessCases, prefetch_into_stale_results),
          CASE(ProcessCases, callback_that_waits_for_host),
          CASE(ProcessCases, read_behind_user_event),
          CASE(ProcessCases, early_read_among_other_work),
          CASE(ProcessCases, svm_freed_by_callback),
          CASE(ProcessCases, fork_with_stale_bytes)};
}
