// The lines that both forms of `zcopy run` print.
#pragma once

#include <iomanip>
#include <iostream>
#include <zcopy/zcopy.hpp>

#include "cli/standard_output.hpp"
#include "common/text.hpp"

namespace zcopy::cli {

inline Workspace open_workspace(const std::string& device, WorkspaceOptions options = {}) {
  options.device = device.c_str();
  Workspace workspace(options);
  std::cout << "device: " << workspace.device_name() << '\n';
  // A failure at the end would invite a second run, which updates an --inout twice.
  require_output_written();
  return workspace;
}

inline void print_placement(const std::string& label, const Placement& where) {
  std::cout << tools::printable(label) << ": " << zcopy_placement_name(where.placement) << " ("
            << where.reason << ")\n";
}

inline void print_traffic(const zcopy_counters& before, const zcopy_counters& after) {
  std::cout << "bytes copied by zcopy: " << after.bytes_copied - before.bytes_copied
            << "\nbytes moved by the driver: " << after.bytes_uploaded - before.bytes_uploaded
            << " to the device, " << after.bytes_downloaded - before.bytes_downloaded
            << " to the host\n";
}

// `arrays` has each name in the io, with what to call it.
inline void print_tuning(const Tuning& tuning,
                         const std::vector<std::pair<std::string, std::string>>& arrays) {
  std::cout << "tuning, in microseconds for each run:\n";
  for (const Trial& trial : tuning.trials) {
    std::cout << std::fixed << std::setprecision(1) << std::setw(12);
    if (trial.failure.empty()) {
      std::cout << trial.microseconds;
    } else {
      std::cout << "failed";
    }
    const char* separator = "  ";
    for (const auto& [name, label] : arrays) {
      std::cout << separator << label << ' ' << zcopy_placement_name(trial.placements.at(name));
      separator = ", ";
    }
    if (!trial.failure.empty()) std::cout << ": " << tools::printable(trial.failure);
    std::cout << (trial.placements == tuning.placements ? "  (kept)\n" : "\n");
  }
}

}  // namespace zcopy::cli
