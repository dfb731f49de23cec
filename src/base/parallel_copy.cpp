#include "base/parallel_copy.hpp"

#include <atomic>
#include <condition_variable>
#include <cstring>
#include <thread>

#include "base/error.hpp"
#include "base/mutex.hpp"

namespace zcopy::core {
namespace {

constexpr size_t kPiece = size_t{128} << 10;
constexpr size_t kSmallestShared = size_t{1} << 20;
// The copies of a series follow each other sooner than a sleeping thread wakes.
constexpr std::chrono::microseconds kLinger{300};

struct Copiers {
  Mutex<Rank::kHandOff> mutex;
  std::condition_variable_any wake;
  size_t started = 1;
  size_t wanted = 0;  // Zero unless a copy is under way.
  size_t calls = 0;   // Each series wakes the first `called` threads.
  size_t called = 0;
  std::byte* to = nullptr;
  const std::byte* from = nullptr;
  std::atomic<size_t> untaken{0};
  std::atomic<size_t> uncopied{0};
  std::atomic<size_t> series{0};

  template <class Lock>
  void take_pieces(Lock& lock, size_t index) {
    for (; untaken > 0 && index < wanted; lock.lock()) {
      const size_t bytes = std::min<size_t>(untaken, kPiece);
      const size_t offset = untaken -= bytes;
      const std::pair piece(to + offset, from + offset);
      lock.unlock();
      std::memcpy(piece.first, piece.second, bytes);
      uncopied -= bytes;
    }
  }

  [[noreturn]] void serve(size_t index) {
    for (size_t answered = 0;;) {
      const auto until = std::chrono::steady_clock::now() + kLinger;
      while (series > 0 && untaken == 0 && std::chrono::steady_clock::now() < until) {
        std::this_thread::yield();
      }
      std::unique_lock lock(mutex);
      wake.wait(lock, [&] {
        return (untaken > 0 && index < wanted) || (calls != answered && index < called);
      });
      answered = calls;
      take_pieces(lock, index);
    }
  }
};

}  // namespace

ParallelCopies::ParallelCopies(size_t threads, size_t all_bytes)
    : threads_(all_bytes >= kSmallestShared ? threads : 1) {
  if (threads_ < 2) return;
  auto& all = immortal<Copiers>();
  const std::scoped_lock lock(all.mutex);
  for (; all.started < threads_; ++all.started) {
    ignoring_failure([&] { std::thread(&Copiers::serve, &all, all.started).detach(); });
  }
  ++all.series;
  ++all.calls;
  all.called = threads_;
  all.wake.notify_all();
}

ParallelCopies::~ParallelCopies() {
  if (threads_ > 1) --immortal<Copiers>().series;
}

void ParallelCopies::copy(std::byte* to, const std::byte* from, size_t bytes) const {
  auto& all = immortal<Copiers>();
  std::unique_lock lock(all.mutex, std::defer_lock);
  if (threads_ > 1 && bytes >= 4 * kPiece) lock.lock();
  // While another thread's copy has the helpers, this one does without.
  if (!lock || all.wanted > 0) {
    lock = {};
    std::memcpy(to, from, bytes);
    return;
  }
  all.wanted = threads_;
  all.to = to;
  all.from = from;
  all.untaken = all.uncopied = bytes;
  all.wake.notify_all();
  all.take_pieces(lock, 0);
  lock.unlock();
  while (all.uncopied > 0) std::this_thread::yield();
  lock.lock();
  all.wanted = 0;
}

}  // namespace zcopy::core
