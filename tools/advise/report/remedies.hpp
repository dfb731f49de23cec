// What to change at a call site, and what that would gain.
#pragma once

#include <optional>

#include "advise/report/trial.hpp"

namespace zcopy::advise {

struct Remedy {
  const char* kind;
  std::string what;
  std::string change;
  const char* call = "";  // Of zcopy's, if the change needs one.
  double saved_seconds = 0;
  uint64_t saved_bytes = 0;
};

struct Case {
  const Run& run;
  const CallSite& site;
  const DeviceFacts& device;
  // Null if it cannot run. Only what needs no trial is then advised, and the savings mean nothing.
  Trial* trial;

  double tried(Trial::Step step, double bytes = 0) const {
    return trial != nullptr ? trial->seconds(step, bytes) : 0;
  }
};

inline double seconds_of(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }
inline uint64_t minus_or_zero(uint64_t bytes, uint64_t part) {
  return bytes > part ? bytes - part : 0;
}
inline double ratio(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::optional<Remedy> remedy_for_objects(const Case& given);
std::optional<Remedy> remedy_for_waits(const Case& given);

// Whether the site's maps, or its wraps' hand-overs, move no byte.
bool is_in_place(const Case& given);
// The time of its transfers. For those that were not timed it is reckoned.
double transfer_seconds(const Case& given);
// In the order in which to make them. Each gains its time on top of those before. Transfers can
// hide behind `kernel_seconds`, which is lessened by as much.
std::vector<Remedy> remedies_for_transfers(const Case& given, double seconds,
                                           double& kernel_seconds);

}  // namespace zcopy::advise
