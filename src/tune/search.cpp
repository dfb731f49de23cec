#include "tune/search.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace zcopy::core {
namespace {

// A turn is at least this many runs, and more while they are short.
constexpr size_t kFewestRuns = 2;
constexpr size_t kMostRuns = 25;
constexpr double kTurnMicroseconds = 10000;

// A mix replaces the one that the io had only if it gains more than noise would give it: this much,
// and enough to beat three quarters of that one's runs.
constexpr double kLeastGain = 1.02;

// The first turns of two mixes are too short to rank them if they are close. So the few fastest,
// among those within this factor of the best, get further turns.
constexpr double kClose = 1.25;
constexpr size_t kMostClose = 3;
constexpr size_t kFurtherTurns = 3;

// One slow run may be chance, so the margin starts at four times the best and narrows with each.
bool is_hopeless(const std::vector<double>& times, double best) {
  const double margin = 1 + 3 / static_cast<double>(times.size());
  return std::ranges::min(times) > margin * best;
}

double quantile(std::vector<double> times, size_t quarters) {
  std::ranges::sort(times);
  return times[(times.size() - 1) * quarters / 4];
}

}  // namespace

double Trial::median() const { return times.empty() ? 0 : quantile(times, 2); }

Search::Search(Subject& subject, const Mix& start) : subject_(subject), trials_{{start}} {
  take_turn(0);
  for (size_t array = 0; array < start.size(); ++array)
    allowed_.push_back(subject.placements_of(array));
  try_uniform_mixes();
  try_single_changes();
  time_closest_again();
}

void Search::try_uniform_mixes() {
  for (const zcopy_placement placement : {ZCOPY_IN_PLACE, ZCOPY_MIRRORED, ZCOPY_STAGED}) {
    Mix mix = trials_[0].mix;
    for (size_t array = 0; array < mix.size(); ++array) {
      if (std::ranges::count(allowed_[array], placement) > 0) mix[array] = placement;
    }
    try_mix(mix);
  }
}

void Search::try_single_changes() {
  // No mix is tried twice, so this ends.
  for (size_t known = 0; known < trials_.size();) {
    known = trials_.size();
    for (size_t array = 0; array < allowed_.size(); ++array) {
      for (const zcopy_placement placement : allowed_[array]) {
        Mix mix = trials_[best_].mix;
        mix[array] = placement;
        try_mix(mix);
      }
    }
  }
}

void Search::time_closest_again() {
  std::vector<size_t> close;
  for (size_t trial = 0; trial < trials_.size(); ++trial) {
    if (trials_[trial].failure.empty() &&
        trials_[trial].median() <= kClose * trials_[best_].median())
      close.push_back(trial);
  }
  std::ranges::stable_sort(close, {}, [&](size_t trial) { return trials_[trial].median(); });
  close.resize(std::min(close.size(), kMostClose));
  if (close.size() < 2) return;
  // The first trial's runs were the coldest, so it gets these turns even if it seemed far behind.
  if (std::ranges::count(close, 0U) == 0) close.push_back(0);
  for (size_t turn = 0; turn < kFurtherTurns && !subject_.is_out_of_time(); ++turn) {
    for (const size_t trial : close) {
      if (trials_[trial].failure.empty()) take_turn(trial);
    }
  }
}

void Search::try_mix(const Mix& mix) {
  if (std::ranges::count(trials_, mix, &Trial::mix) > 0 || subject_.is_out_of_time()) return;
  trials_.push_back({mix});
  take_turn(trials_.size() - 1);
}

void Search::take_turn(size_t trial) {
  try {
    time_runs(trials_[trial]);
  } catch (const Error& error) {
    if (trial == 0) throw;
    trials_[trial].times.clear();
    trials_[trial].failure = error.what();
    // The failure is this mix's own only if the step still works as it did. A crashed kernel may
    // have taken the context with it, or the user may want to stop.
    subject_.apply(trials_[0].mix);
    subject_.run();
  }
  choose_best();
}

void Search::time_runs(Trial& trial) {
  subject_.apply(trial.mix);
  // The first run pays for making the memory, and perhaps for compiling.
  subject_.run();
  double spent = 0;
  for (size_t runs = 0; runs < kMostRuns && (runs < kFewestRuns || spent < kTurnMicroseconds);
       ++runs) {
    trial.times.push_back(subject_.run());
    spent += trial.times.back();
    if (is_hopeless(trial.times, trials_[best_].median())) return;
  }
}

void Search::choose_best() {
  best_ = 0;
  double to_beat = std::min(trials_[0].median() / kLeastGain, quantile(trials_[0].times, 1));
  for (size_t trial = 1; trial < trials_.size(); ++trial) {
    if (trials_[trial].failure.empty() && trials_[trial].median() < to_beat) {
      best_ = trial;
      to_beat = trials_[trial].median();
    }
  }
}

}  // namespace zcopy::core
