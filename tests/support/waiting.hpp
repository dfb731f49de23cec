// Waiting for something that another thread does.
#pragma once

#include <chrono>
#include <thread>

namespace zcopy::test {

// Whether `holds` becomes true in time. The clock decides, and not a count of sleeps, because
// MinGW's sleeps of under a millisecond return at once.
template <class Condition>
bool eventually(Condition holds, std::chrono::milliseconds limit = std::chrono::seconds(20)) {
  const auto start = std::chrono::steady_clock::now();
  while (!holds()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > limit) return holds();
    std::this_thread::sleep_for(std::chrono::microseconds(50) + waited / 8);
  }
  return true;
}

}  // namespace zcopy::test
