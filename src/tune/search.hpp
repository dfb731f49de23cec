// The search for the fastest mix of placements. It knows nothing of OpenCL.
//
// Trying every mix would take 3^n trials. So it tries those that give all arrays one placement, as
// two changes can pay together where neither does alone, and then changes one array at a time for
// as long as that helps. The closest are timed again in turn, since a machine's speed drifts.
#pragma once

#include <zcopy/base.h>

#include <functional>
#include <string>
#include <vector>

namespace zcopy::core {

// One placement for each array.
using Mix = std::vector<zcopy_placement>;

struct Trial {
  Mix mix;
  std::vector<double> times{};  // Of single runs, in microseconds.
  std::string failure{};        // Empty unless it failed, and then it has no times.

  double median() const;
};

// What the search tries its mixes on.
class Subject {
 public:
  virtual ~Subject() = default;

  // The placements that an array's memory allows.
  virtual std::vector<zcopy_placement> placements_of(size_t array) = 0;
  virtual void apply(const Mix& mix) = 0;
  // Gives its time in microseconds.
  virtual double run() = 0;
  virtual bool is_out_of_time() = 0;
};

class Search {
 public:
  // Searches. It throws if a run fails under `start`, whose trial is the first.
  Search(Subject& subject, const Mix& start);

  const std::vector<Trial>& trials() const { return trials_; }
  size_t best() const { return best_; }

 private:
  void try_uniform_mixes();
  void try_single_changes();
  void time_closest_again();
  void try_mix(const Mix& mix);
  void take_turn(size_t trial);
  void time_runs(Trial& trial);
  void choose_best();

  Subject& subject_;
  std::vector<std::vector<zcopy_placement>> allowed_;  // For each array.
  std::vector<Trial> trials_;
  size_t best_ = 0;
};

}  // namespace zcopy::core
