// Waiting for something that another thread does.
#pragma once

#include <chrono>
#include <future>
#include <thread>

namespace zcopy::test {

// The only limit on time that tests have. It turns a hang into a failure, and no load comes near.
constexpr std::chrono::seconds kHang{120};

// False if `holds` never becomes true.
template <class Condition>
bool eventually(Condition holds) {
  const auto start = std::chrono::steady_clock::now();
  while (!holds()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > kHang) return holds();
    std::this_thread::sleep_for(std::chrono::microseconds(50) + waited / 8);
  }
  return true;
}

template <class Result>
bool ends(const std::future<Result>& work) {
  return work.wait_for(kHang) == std::future_status::ready;
}

template <class Result>
bool has_ended(const std::future<Result>& work) {
  return work.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace zcopy::test
