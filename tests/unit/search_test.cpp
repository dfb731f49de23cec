// Tuning's search, on made-up times.
#include "tune/search.hpp"

#include <gmock/gmock.h>

#include <random>

#include "base/error.hpp"

namespace zcopy::core::search_test {
namespace {

constexpr zcopy_placement kIn = ZCOPY_IN_PLACE;
constexpr zcopy_placement kMirror = ZCOPY_MIRRORED;
constexpr zcopy_placement kStage = ZCOPY_STAGED;

struct MadeUp : Subject {
  explicit MadeUp(std::function<double(const Mix&)> given) : time_of(std::move(given)) {}

  std::vector<zcopy_placement> placements_of(size_t /*array*/) override {
    return {kIn, kMirror, kStage};
  }
  void apply(const Mix& mix) override { present = mix; }
  double run() override {
    ++runs[present];
    return time_of(present);
  }
  bool is_out_of_time() override { return false; }

  std::function<double(const Mix&)> time_of;
  Mix present;
  std::map<Mix, size_t> runs;
};

Mix best_of(MadeUp& subject, const Mix& start) {
  const Search search(subject, start);
  return search.trials()[search.best()].mix;
}

TEST(Search, FindsTheBestMixOfManyArraysInFewTrials) {
  constexpr size_t kArrays = 12;
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    Mix fastest;
    for (size_t i = 0; i < kArrays; ++i)
      fastest.push_back(static_cast<zcopy_placement>(1 + random() % 3));
    MadeUp subject([&](const Mix& mix) {
      double time = 100;
      for (size_t i = 0; i < kArrays; ++i) time += mix[i] == fastest[i] ? 0 : 50 * mix[i];
      return time;
    });
    EXPECT_EQ(best_of(subject, Mix(kArrays, kMirror)), fastest) << seed;
    EXPECT_LT(subject.runs.size(), 5 * kArrays);
  }
}

TEST(Search, FindsAGainThatNeedsTwoChanges) {
  MadeUp subject([](const Mix& mix) {
    if (mix == Mix{kIn, kIn}) return 129;
    return mix == Mix{kMirror, kMirror} ? 182 : 185;
  });
  EXPECT_EQ(best_of(subject, {kMirror, kMirror}), (Mix{kIn, kIn}));
}

TEST(Search, DropsAVerySlowMixAfterOneTimedRun) {
  MadeUp subject([](const Mix& mix) { return mix[0] == kIn ? 3000 : 100; });
  best_of(subject, {kMirror});
  EXPECT_EQ(subject.runs[{kIn}], 2U);
  EXPECT_GT(subject.runs[{kStage}], 20U);
}

TEST(Search, KeepsTheStartAgainstNoise) {
  size_t changes = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    MadeUp subject([&](const Mix& /*mix*/) { return 100 + random() % 40; });
    if (best_of(subject, {kIn, kIn}) != Mix{kIn, kIn}) ++changes;
  }
  EXPECT_LE(changes, 2U);
}

TEST(Search, StopsWhenAFailureOutlastsItsMix) {
  bool has_crashed = false;
  MadeUp subject([&](const Mix& mix) {
    has_crashed |= mix[0] == kIn;
    if (has_crashed) fail(ZCOPY_ERROR_COMMAND_FAILED, "the context is lost");
    return 100;
  });
  EXPECT_THROW(best_of(subject, {kMirror}), Error);
  EXPECT_EQ(subject.runs.count({kStage}), 0U);
}

}  // namespace
}  // namespace zcopy::core::search_test
