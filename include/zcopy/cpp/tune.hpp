// The options and the result of Io::tune.
#ifndef ZCOPY_CPP_TUNE_HPP
#define ZCOPY_CPP_TUNE_HPP

#include <map>
#include <zcopy/cpp/base.hpp>

namespace zcopy {

// The C options, already initialised.
struct TuneOptions : zcopy_tune_options {
  TuneOptions() : zcopy_tune_options ZCOPY_TUNE_OPTIONS_INIT {}
};

// By name.
using Placements = std::map<std::string, zcopy_placement>;

// As zcopy_trial. `failure` is empty if nothing failed.
struct Trial {
  Trial(const zcopy_tuning& tuning, const zcopy_trial& trial)
      : microseconds(trial.microseconds),
        runs(trial.runs),
        failure(trial.failure != nullptr ? trial.failure : "") {
    for (size_t i = 0; i < tuning.name_count; ++i)
      placements[tuning.names[i]] = trial.placements[i];
  }

  Placements placements;
  double microseconds;
  size_t runs;
  std::string failure;
};

// The trial that was kept, and all trials. The first has the placements that the io had before.
struct Tuning : Trial {
  explicit Tuning(const zcopy_tuning& tuning) : Trial(tuning, *tuning.kept) {
    for (size_t i = 0; i < tuning.trial_count; ++i) trials.emplace_back(tuning, tuning.trials[i]);
  }

  std::vector<Trial> trials;
};

}  // namespace zcopy

#endif
