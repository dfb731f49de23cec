// The command line of a comparison.
#pragma once

#include <CLI/CLI.hpp>

#include "bench/comparison.hpp"

namespace zcopy::bench {

inline void add_options(CLI::App& command, Settings& settings) {
  command.add_flag("--json", settings.json, "Print JSON");
  command.add_option("--size", settings.sizes, "Sizes, such as 588KiB [4KiB to 24MiB]")
      ->delimiter(',')
      ->transform(CLI::AsSizeValue(false));
  std::vector<std::string> names;
  for (const Kernel& kernel : kernels()) names.emplace_back(kernel.name);
  command.add_option("--kernel", settings.kernels, "The kernels to run [all]")
      ->delimiter(',')
      ->check(CLI::IsMember(names));
  command.add_flag("--every-mix", settings.every_mix,
                   "Also time every mix of placements, to judge what tuning chose");
  command.add_option("--seconds", settings.seconds, "Time to spend on each race [1]")
      ->check(CLI::Range(0.0, 3600.0));
  command
      .add_option("--extra-work", settings.extra_work,
                  "Further operations on each element, for a longer pointwise kernel [0]")
      ->check(CLI::Range(0, 100000));
}

}  // namespace zcopy::bench
