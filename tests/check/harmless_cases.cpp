// Correct programs that the adviser must neither harm nor take for wasteful.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "cases.hpp"

namespace {

constexpr size_t kLarge = 1 << 20;
constexpr int kTimes = 12;

class Harmless : CaseSetup {
 public:
  using CaseSetup::CaseSetup;

  bool remapped_target() {
    void* target =
        mmap(nullptr, 2 * kLarge, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    std::memset(target, 0, 2 * kLarge);
    queue_.enqueueReadBuffer(large_, CL_TRUE, 0, kLarge, target);
    return mremap(target, 2 * kLarge, 64 * kLarge, MREMAP_MAYMOVE) != MAP_FAILED;
  }

  // Another thread holds the queue back, at any moment, until this one's upload is enqueued.
  bool held_back_uploads() {
    for (int i = 0; i < kTimes; ++i) {
      cl::UserEvent gate(context_);
      // The adviser waits for this before it reads the device's bytes.
      queue_.enqueueFillBuffer(large_, 0, 0, host_.size());
      std::thread other([&] {
        std::this_thread::sleep_for(std::chrono::microseconds(100));
        const std::vector<cl::Event> gates{gate};
        queue_.enqueueBarrierWithWaitList(&gates);
      });
      queue_.enqueueWriteBuffer(large_, CL_FALSE, 0, host_.size(), host_.data());
      other.join();
      gate.setStatus(CL_COMPLETE);
      queue_.finish();
    }
    return true;
  }

  bool between_contexts() {
    const cl::Context other(context_.getInfo<CL_CONTEXT_DEVICES>());
    const cl::CommandQueue other_queue(other);
    const cl::Buffer target(other, CL_MEM_READ_WRITE, kBytes);
    for (int i = 0; i < kTimes; ++i) {
      add(large_, large_);
      queue_.enqueueReadBuffer(large_, CL_TRUE, 0, kBytes, x_.data());
      other_queue.enqueueWriteBuffer(target, CL_TRUE, 0, kBytes, x_.data());
    }
    return x_[9] == kTimes;
  }

  bool read_by_child() {
    for (int i = 1; i <= kTimes; ++i) {
      add(large_, large_);
      queue_.enqueueReadBuffer(large_, CL_TRUE, 0, kBytes, x_.data());
      if (fork() == 0) _exit(x_[9] == i ? 0 : 1);
      int status = 1;
      if (wait(&status) < 0 || status != 0) return false;
    }
    return true;
  }

 private:
  std::vector<char> host_ = std::vector<char>(16 * kLarge);
  cl::Buffer large_{context_, CL_MEM_COPY_HOST_PTR, host_.size(), host_.data()};
};

// The thread makes the first call whose line is looked up.
bool small_stack(bool /*faulty*/) {
  cl::Context context(cl::Device(zcopy::select_device(), true));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 96 << 10);
  pthread_attr_setguardsize(&attributes, 1 << 20);
  const auto work = [](void* given) -> void* {
    const cl::Buffer buffer(*static_cast<cl::Context*>(given), CL_MEM_READ_WRITE, kBytes);
    return nullptr;
  };
  pthread_t thread{};
  return pthread_create(&thread, &attributes, work, &context) == 0 &&
         pthread_join(thread, nullptr) == 0;
}

bool cleared_environment(bool /*faulty*/) {
  const cl::Context context(cl::Device(zcopy::select_device(), true));
  clearenv();
  const cl::CommandQueue queue(context);
  queue.enqueueFillBuffer(cl::Buffer(context, CL_MEM_READ_WRITE, kBytes), 0, 0, kBytes);
  return queue.finish() == CL_SUCCESS;
}

}  // namespace

CaseTable harmless_cases() {
  return {CASE(Harmless, remapped_target),   {"small_stack", small_stack},
          CASE(Harmless, held_back_uploads), CASE(Harmless, between_contexts),
          CASE(Harmless, read_by_child),     {"cleared_environment", cleared_environment}};
}
