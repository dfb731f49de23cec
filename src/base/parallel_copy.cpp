#include "base/parallel_copy.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <thread>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/error.hpp"
#include "base/mutex.hpp"
#include "base/range.hpp"
#include "base/thread.hpp"

namespace zcopy::core {
namespace {

constexpr size_t kSmallestPiece = size_t{16} << 10;
constexpr size_t kLargestPiece = size_t{128} << 10;
constexpr size_t kSmallestShared = size_t{256} << 10;
// The copies of a step, and of a fast loop, follow each other sooner than a sleeping thread wakes.
constexpr std::chrono::microseconds kLinger{150};

// A system call takes longer than a piece in some sandboxes, so a waiter yields only now and then.
template <class Done>
bool spin_until(std::chrono::steady_clock::time_point deadline, Done done) {
  constexpr std::chrono::microseconds kTurn{30};
  for (auto turn = std::chrono::steady_clock::now() + kTurn; !done();) {
    const auto now = std::chrono::steady_clock::now();
    if (now >= deadline) return false;
    if (now < turn) continue;
    std::this_thread::yield();
    turn = now + kTurn;
  }
  return true;
}

// Stores that bypass the cache save reading the target first, which is a quarter of the time.
void stream_bytes(std::byte* to, const std::byte* from, size_t bytes) {
  size_t done = 0;
#ifdef __SSE2__
  // Such stores reach memory a cache line at a time, so each turn fills a whole one.
  constexpr size_t kLine = 64;
  done = std::min(bytes, (0 - reinterpret_cast<uintptr_t>(to)) % kLine);
  std::memcpy(to, from, done);
  for (; bytes - done >= kLine; done += kLine) {
    auto* target = reinterpret_cast<__m128i*>(to + done);
    const auto* source = reinterpret_cast<const __m128i*>(from + done);
    for (size_t i = 0; i < kLine / sizeof(__m128i); ++i)
      _mm_stream_si128(target + i, _mm_loadu_si128(source + i));
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

// Bytes that the host will read are better left in its cache.
void copy_bytes(std::byte* to, const std::byte* from, size_t bytes, bool for_device) {
  if (for_device) return stream_bytes(to, from, bytes);
  std::memcpy(to, from, bytes);
}

struct Copiers {
  Mutex<Rank::kHandOff> mutex;
  std::condition_variable_any wake;
  size_t started = 1;
  size_t calls = 0;
  std::atomic<size_t> wanted{0};  // Threads with a higher number stay asleep.
  std::atomic<size_t> asleep{0};

  // The copy under way. Whoever has taken a piece may read what it is.
  std::atomic<bool> busy{false};
  std::byte* to = nullptr;
  const std::byte* from = nullptr;
  size_t bytes = 0;
  size_t piece = 0;
  bool for_device = false;
  // These count pieces.
  alignas(64) std::atomic<size_t> untaken{0};
  alignas(64) std::atomic<size_t> uncopied{0};

  void take_pieces() {
    for (size_t left = untaken; left > 0;) {
      if (!untaken.compare_exchange_weak(left, left - 1)) continue;
      const size_t offset = (left - 1) * piece;
      copy_bytes(to + offset, from + offset, std::min(piece, bytes - offset), for_device);
      --uncopied;
      left = untaken;
    }
  }

  void call(size_t threads) {
    if (asleep == 0 && wanted == threads) return;
    const std::scoped_lock lock(mutex);
    for (; started < threads; ++started) {
      logging_failure("starting a thread for copies",
                      [&] { Thread([this, number = started] { serve(number); }).detach(); });
    }
    wanted = threads;
    asleep = 0;
    ++calls;
    wake.notify_all();
  }

  [[noreturn]] void serve(size_t number) {
    const auto is_over = [&] { return number >= wanted; };
    for (;;) {
      while (spin_until(std::chrono::steady_clock::now() + kLinger,
                        [&] { return untaken > 0 || is_over(); }) &&
             !is_over()) {
        take_pieces();
      }
      std::unique_lock lock(mutex);
      ++asleep;
      wake.wait(lock, [&, answered = calls] { return calls != answered && number < wanted; });
    }
  }
};

}  // namespace

ParallelCopies::ParallelCopies(size_t threads, size_t all_bytes)
    : threads_(all_bytes >= kSmallestShared ? threads : 1) {
  if (threads_ > 1) immortal<Copiers>().call(threads_);
}

void ParallelCopies::copy(std::byte* to, const std::byte* from, size_t bytes,
                          bool for_device) const {
  auto& all = immortal<Copiers>();
  // Bypassing the cache ends with a fence, which costs more than it saves on a few pages.
  for_device &= bytes >= 2 * kSmallestPiece;
  // While another thread's copy has the helpers, this one does without.
  if (threads_ < 2 || bytes < 2 * kSmallestPiece || all.busy.exchange(true))
    return copy_bytes(to, from, bytes, for_device);
  all.to = to;
  all.from = from;
  all.bytes = bytes;
  all.piece =
      std::clamp(round_up((bytes + threads_ - 1) / threads_, 4096), kSmallestPiece, kLargestPiece);
  all.for_device = for_device;
  const size_t pieces = (bytes + all.piece - 1) / all.piece;
  all.uncopied = pieces;
  all.untaken = pieces;  // Last, since this lets the other threads start.
  logging_failure("waking the threads for copies", [&] { all.call(threads_); });
  all.take_pieces();
  spin_until(std::chrono::steady_clock::time_point::max(), [&] { return all.uncopied == 0; });
  all.busy = false;
}

}  // namespace zcopy::core
