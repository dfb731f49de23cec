#include "comparison.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <limits>

#include "bench/race.hpp"

namespace zcopy::real_work {
namespace {

// It counts the elements that are right, because a NaN would not count as one that is too far.
bool matches(const cv::Mat& result, const cv::Mat& expected, double tolerance) {
  cv::Mat distance;
  cv::absdiff(result, expected, distance);
  return static_cast<size_t>(cv::countNonZero(distance <= tolerance)) == expected.total();
}

void verify(const Work& work, Contender& contender) {
  for (const Example& example : work.examples) {
    example.input.copyTo(contender.input());
    // As floats these bytes are NaN, so an element that the step does not write shows.
    std::memset(contender.output().data, 0xff, bytes_of(contender.output()));
    contender.step();
    if (!matches(contender.output(), example.expected, work.tolerance)) {
      throw std::runtime_error(work.title + ": the result of '" + contender.name() + "' is wrong");
    }
  }
}

std::vector<bench::Timing> race(const Contenders& contenders, double seconds) {
  std::vector<std::function<void()>> steps;
  for (const auto& contender : contenders) steps.emplace_back([&one = *contender] { one.step(); });
  return bench::race(steps, seconds);
}

void run_alone(const Work& work, const Contenders& contenders, const Settings& settings) {
  const auto found = std::ranges::find(contenders, settings.alone, &Contender::name);
  if (found == contenders.end())
    throw std::runtime_error("no contender is called '" + settings.alone + "'");
  verify(work, **found);
  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < settings.steps; ++step) {
    // As a new frame does, this makes each step's input differ from the last one's.
    (*found)->input().data[0] ^= 1;
    (*found)->step();
    static_cast<void>(*static_cast<volatile uchar*>((*found)->output().data));
  }
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("%f s\n", took.count());
}

void print_verified(const Contenders& contenders) {
  for (const auto& contender : contenders) {
    std::printf("  %-32s verified  %s\n", contender->name().c_str(),
                contender->placement().c_str());
  }
}

void print_table(const Contenders& contenders, const std::vector<bench::Timing>& timings) {
  double stock_us = std::numeric_limits<double>::infinity();
  for (size_t i = 0; i < contenders.size(); ++i) {
    if (contenders[i]->is_stock()) stock_us = std::min(stock_us, timings[i].median_us);
  }
  std::printf("  %-32s %10s %6s %13s  %s\n", "contender", "median us", "noise", "time / stock",
              "placement");
  for (size_t i = 0; i < contenders.size(); ++i) {
    std::printf("  %-32s %10.1f %5.1f%% %13.2f  %s\n", contenders[i]->name().c_str(),
                timings[i].median_us, 100 * timings[i].noise, timings[i].median_us / stock_us,
                contenders[i]->placement().c_str());
  }
}

}  // namespace

void compare(const Workspace& workspace, const Work& work, const Contenders& contenders,
             const Settings& settings) {
  if (matches(work.examples[0].expected, work.examples[1].expected, work.tolerance)) {
    throw std::runtime_error(work.title + ": both inputs give one result, which proves nothing");
  }
  std::printf("%s, on %s\n", work.title.c_str(), workspace.device_name());
  if (!settings.alone.empty()) return run_alone(work, contenders, settings);
  for (const auto& contender : contenders) verify(work, *contender);
  if (settings.verify_only) {
    print_verified(contenders);
  } else {
    const std::vector<bench::Timing> timings = race(contenders, settings.seconds);
    // A placement may change once an array has been used often.
    for (const auto& contender : contenders) verify(work, *contender);
    print_table(contenders, timings);
  }
  std::fflush(stdout);
}

}  // namespace zcopy::real_work
