#include "memory/parallel_copy.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <thread>

#include "opencl/error.hpp"

namespace zcopy::core {
namespace {

constexpr size_t kPiece = size_t{256} << 10;
constexpr unsigned kMaxThreads = 8;
// Chunks follow each other sooner than a sleeping thread wakes.
constexpr std::chrono::microseconds kLinger{300};

class Copiers {
 public:
  Copiers() {
    for (unsigned i = 1; i < std::min(kMaxThreads, std::thread::hardware_concurrency()); ++i) {
      ignoring_failure([&] { std::thread([this] { serve(); }).detach(); });
    }
  }

  // Returns false if another thread's copy has the helpers.
  bool copy(std::byte* to, const std::byte* from, size_t bytes) {
    const std::unique_lock turn(caller_, std::try_to_lock);
    if (!turn) return false;
    {
      const std::scoped_lock lock(mutex_);
      to_ = to;
      from_ = from;
      untaken_ = uncopied_ = bytes;
    }
    wake_.notify_all();
    help();
    while (uncopied_ > 0) std::this_thread::yield();
    return true;
  }

 private:
  void help() {
    for (std::unique_lock lock(mutex_); untaken_ > 0; lock.lock()) {
      const size_t bytes = std::min<size_t>(untaken_, kPiece);
      const size_t offset = untaken_ -= bytes;
      std::byte* to = to_ + offset;
      const std::byte* from = from_ + offset;
      lock.unlock();
      std::memcpy(to, from, bytes);
      uncopied_ -= bytes;
    }
  }

  [[noreturn]] void serve() {
    for (;;) {
      const auto until = std::chrono::steady_clock::now() + kLinger;
      while (untaken_ == 0 && std::chrono::steady_clock::now() < until) std::this_thread::yield();
      {
        std::unique_lock lock(mutex_);
        wake_.wait(lock, [&] { return untaken_ > 0; });
      }
      help();
    }
  }

  std::mutex caller_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::byte* to_ = nullptr;
  const std::byte* from_ = nullptr;
  std::atomic<size_t> untaken_{0};
  std::atomic<size_t> uncopied_{0};
};

}  // namespace

void parallel_copy(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes >= 4 * kPiece) {
    // Never destroyed, since its threads never end.
    static auto* const copiers = new Copiers;
    if (copiers->copy(to, from, bytes)) return;
  }
  std::memcpy(to, from, bytes);
}

}  // namespace zcopy::core
