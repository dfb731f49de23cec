// The benchmark's kernels, each with the host's own calculation of its result.
#pragma once

#include <functional>
#include <span>

#include "bench/rig.hpp"

namespace zcopy::bench {

// One kernel at one size. Weights and tables stay on the device.
struct Workload {
  const Rig& rig;
  size_t in_count;
  size_t out_count;
  std::function<void(cl_mem in, cl_mem out)> launch;
  std::function<void(std::span<const float> in, std::span<float> out)> on_host;
};

struct Kernel {
  const char* name;
  size_t most_bytes;  // Past this, a step would take seconds on a CPU.
  Workload (*make)(const Rig&, size_t count);
};

// The first is the pointwise one.
std::span<const Kernel> kernels();

}  // namespace zcopy::bench
