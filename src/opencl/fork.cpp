#include "opencl/fork.hpp"

#include <pthread.h>

#include <atomic>

namespace zcopy::core {
namespace {
std::atomic<bool> forked{false};
}

void note_driver_use() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { forked.store(true, std::memory_order_relaxed); });
}

bool driver_lost_to_fork() noexcept { return forked.load(std::memory_order_relaxed); }

}  // namespace zcopy::core
