// Keeps what the adviser does for its own sake to a small part of the program's time.
#pragma once

#include <chrono>

#include "watch/spans.hpp"
#include "watch/watch.hpp"

namespace zcopy::advise {

inline uint64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline double seconds_since(uint64_t start) { return static_cast<double>(now() - start) / 1e9; }

// It needs advice_mutex.
class Budget {
 public:
  constexpr explicit Budget(double share) : share_(share) {}

  double seconds_left() const { return kAtStart + share_ * watch::seconds_running() - spent_; }
  void spend(double seconds) { spent_ += seconds; }

  // For a small cost that is known. Once it has run out it saves up, so that it allows runs of
  // neighbouring commands and not single ones.
  bool take(double seconds) {
    // Reading the clock costs time too.
    if (refusals_ % kRefusalsBetweenLooks != 0 ||
        seconds_left() < (refusals_ > 0 ? kLeastSaved : seconds)) {
      ++refusals_;
      return false;
    }
    refusals_ = 0;
    spend(seconds);
    return true;
  }

 private:
  static constexpr double kAtStart = 0.02;
  static constexpr double kLeastSaved = 0.002;
  static constexpr uint64_t kRefusalsBetweenLooks = 16;

  double share_;
  double spent_ = 0;
  uint64_t refusals_ = 0;  // In a row.
};

// For comparing bytes and watching pages.
inline constinit Budget judging_budget(0.025);

// Its time comes out of that budget.
inline size_t paid_hash(const watch::Spans& addresses) {
  const uint64_t start = now();
  const size_t hash = watch::hash_of(addresses);
  judging_budget.spend(seconds_since(start));
  return hash;
}

// Lets a site's transfers be judged ever more seldom, which leaves the budget to others.
class Sampler {
 public:
  bool takes_sample() {
    if (++chances_ <= taken_ * taken_ / 4 || judging_budget.seconds_left() <= 0) return false;
    ++taken_;
    return true;
  }

 private:
  uint64_t chances_ = 0;
  uint64_t taken_ = 0;
};

}  // namespace zcopy::advise
