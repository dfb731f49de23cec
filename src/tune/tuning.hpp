// Tuning an io: the search, carried out on its names, and the report in the form that C gets.
#pragma once

#include <zcopy/tune.h>

#include "io/io.hpp"
#include "tune/search.hpp"

namespace zcopy::core {

class Tuning {
 public:
  struct Job {
    std::function<void()> step;     // Called inside a run.
    std::function<double()> clock;  // In microseconds.
    double max_microseconds;        // Zero means no limit.
  };

  // Tunes the io. If it throws, the io has the placements that it had.
  Tuning(Io& io, const Job& job);
  Tuning(const Tuning&) = delete;

  const zcopy_tuning& report() const { return report_; }

 private:
  void write_report(size_t kept);

  std::vector<std::string> names_;
  std::vector<Trial> trials_;  // With a placement for each name.

  // These point into the members above.
  std::vector<const char*> report_names_;
  std::vector<zcopy_trial> report_trials_;
  zcopy_tuning report_{};
};

}  // namespace zcopy::core
