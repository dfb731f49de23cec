// A library to preload, under which each reading of steady_clock takes ZCOPY_TEST_TICK nanoseconds,
// or one, and nothing else takes any time. No budget of time then runs out, however busy the
// machine is. It does not suit a program that repeats work until some time has passed.
#include <atomic>
#include <chrono>
#include <cstdlib>

std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
  // The kernel compares the deadline of a wait with the real clock, so this one is far ahead of it.
  constexpr hours kStart{24 * 365 * 10};
  static const char* const given = std::getenv("ZCOPY_TEST_TICK");
  static const nanoseconds tick{given != nullptr ? std::atoi(given) : 1};
  static atomic<nanoseconds::rep> readings{0};
  return time_point(kStart + ++readings * tick);
}
