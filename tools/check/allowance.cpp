#include "check/allowance.hpp"

#include <algorithm>

#include "check/state.hpp"

namespace zcopy::checker {
namespace {

constexpr size_t kAlwaysChecked = size_t{32} << 10;
constexpr double kFreeSeconds = 0.1;
// A wait costs the program this much, even for work that it would have waited for itself.
constexpr double kSecondsToWake = 1e-3;
constexpr const char* kToKeepPace =
    "some uses were not checked, to keep the program's pace; --thorough takes the time";

std::atomic<double> seconds_spent{0};

bool allows(double seconds) {
  return is_thorough() || seconds_spent + seconds < kFreeSeconds + seconds_running() / 6;
}

}  // namespace

Allowance::Allowance(const Subject& subject, size_t bytes)
    : start_(seconds_running()), granted_(bytes <= kAlwaysChecked || allows(0)) {
  if (!granted_) note_skip(subject, {}, kToKeepPace);
}

Allowance::Allowance(const Subject& subject, const Use& use, double expected_seconds)
    : start_(seconds_running()), granted_(allows(expected_seconds)) {
  if (!granted_) note_skip(subject, use, kToKeepPace);
}

Allowance::~Allowance() { seconds_spent += spent(); }

void Allowance::refund(double seconds) { start_ += std::max(0.0, seconds - kSecondsToWake); }

double Allowance::spent() const { return seconds_running() - start_; }

}  // namespace zcopy::checker
