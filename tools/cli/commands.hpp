// The subcommands. Each returns the exit status, or throws a message for the user.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace zcopy::cli {

struct RunArguments {
  std::string source;
  std::string kernel;
  std::string build_options;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> inouts;
  std::vector<size_t> local_bytes;
  std::string integer_images;
  std::vector<std::string> output_types;
  std::vector<std::string> output_shapes;
  std::vector<std::string> scalars;
  std::string order;
  std::string global;
  std::string local;
  bool tune = false;
  bool no_bounds_check = false;
  std::vector<std::string> placements;
};

struct WatchArguments {
  std::vector<std::string> program;
  std::string device;
  bool json = false;
  std::string json_path;
  std::string html_path;
  bool no_preload = false;
};

struct CheckArguments : WatchArguments {
  std::vector<std::string> suppression_paths;
  std::string sarif_path;
  std::vector<std::string> accepted_gaps;
  std::vector<std::string> kernels;
  std::vector<std::string> kinds;
  std::vector<std::string> skipped_kinds;
  bool traps = false;
};

struct AdviseArguments : WatchArguments {
  std::string trace_path;
  std::optional<uint64_t> max_host_memory;
  std::optional<uint64_t> max_device_memory;
  std::optional<uint64_t> max_bytes_moved;
};

struct SelftestArguments {
  std::string report;
  size_t step_seconds = 0;
  std::string resume;  // Set in the child process.
};

struct CacheArguments {
  std::string action;
  std::string model;
  std::string folder;
  uint64_t limit = 0;
  size_t kernel_alignment = 0;
  bool json = false;
};

int cache(const std::string& device, const CacheArguments& arguments);
int selftest(const std::string& device, const SelftestArguments& arguments);
int run_check(const CheckArguments& arguments);
int run_advise(const AdviseArguments& arguments);
int run_kernel(const std::string& device, const RunArguments& arguments);
int run_example(const std::string& device);
int align(const std::string& source, const std::string& target);
int probe(const std::string& device, bool json);

}  // namespace zcopy::cli
