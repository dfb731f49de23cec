#include "bench/race.hpp"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>

namespace zcopy::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

constexpr size_t kMinRounds = 5;
constexpr size_t kMaxStepsPerTurn = 15;
constexpr Microseconds kTurn{2000};
// Cold caches make no difference to a step as long as this.
constexpr Microseconds kLongStep{50000};

double quantile(std::vector<double>& values, size_t quarters) {
  std::ranges::sort(values);
  return values[(values.size() - 1) * quarters / 4];
}

double take_turn(const std::function<void()>& step) {
  const auto cold = Clock::now();
  step();
  if (const Microseconds time = Clock::now() - cold; time > kLongStep) return time.count();
  std::vector<double> times;
  times.reserve(kMaxStepsPerTurn);
  const auto start = Clock::now();
  do {
    const auto before = Clock::now();
    step();
    times.push_back(Microseconds(Clock::now() - before).count());
  } while (times.size() < kMaxStepsPerTurn && Clock::now() - start < kTurn);
  return quantile(times, 2);
}

}  // namespace

std::vector<Timing> race(const std::vector<std::function<void()>>& steps, double seconds) {
  std::vector<std::vector<double>> turns(steps.size());
  std::vector<size_t> order(steps.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(1);
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  for (size_t round = 0; round < kMinRounds || Clock::now() < deadline; ++round) {
    std::ranges::shuffle(order, random);
    for (const size_t i : order) turns[i].push_back(take_turn(steps[i]));
  }
  std::vector<Timing> timings;
  for (std::vector<double>& times : turns) {
    const double median = quantile(times, 2);
    timings.push_back({median, (quantile(times, 3) - quantile(times, 1)) / 2 / median});
  }
  return timings;
}

}  // namespace zcopy::bench
