// The library's locks, and the one order in which a thread may take them.
#pragma once

#include <cassert>
#include <mutex>

namespace zcopy::core {

// A thread that holds a lock may take only one of a later rank. Debug builds check this.
enum class Rank {
  kStorage,    // One allocation's ownership and the commands that change it. Never two at once.
  kMeasuring,  // A workspace's measurement of its driver.
  kLoading,    // The search for OpenCL's functions.
  kTable,      // A table or list. These are never held across a wait for the user's work.
  kHandOff,    // The way to another thread, which a driver's callback may take at any moment.
};

#ifdef NDEBUG
constexpr bool kChecksRanks = false;
#else
constexpr bool kChecksRanks = true;
#endif
inline thread_local unsigned held_ranks = 0;  // One bit for each.

template <Rank kRank>
class Mutex {
 public:
  void lock() {
    if constexpr (kChecksRanks) {
      assert(held_ranks < kBit);
      held_ranks |= kBit;
    }
    mutex_.lock();
  }
  void unlock() {
    if constexpr (kChecksRanks) held_ranks &= ~kBit;
    mutex_.unlock();
  }

 private:
  static constexpr unsigned kBit = 1U << static_cast<unsigned>(kRank);
  std::mutex mutex_;
};

// The one instance of a type, which is never destroyed: objects may be released from static
// destructors, and drivers' threads may call back until the process is gone.
template <class T>
T& immortal() {
  static auto* const instance = new T;
  return *instance;
}

}  // namespace zcopy::core
