// The report's rows: each call site's objects, transfers and waits, with their advice.
#pragma once

#include "advise/report/remedies.hpp"

namespace zcopy::advise {

struct Row {
  size_t site;
  double seconds;
  std::vector<Remedy> remedies{};
};

struct Rows {
  // Each has its largest saving first.
  std::vector<Row> allocations;
  std::vector<Row> transfers;
  std::vector<Row> waits;
  std::vector<size_t> sites_in_place;
  // Why the trial could not run, by the device's number.
  std::map<size_t, std::string> untried;
};

// It runs the trials.
Rows rows_of(const Run& run);

}  // namespace zcopy::advise
