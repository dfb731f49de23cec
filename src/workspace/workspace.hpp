// One device, context and queue, shared by everything that was made from them.
#pragma once

#include <zcopy/workspace.h>

#include <memory>

#include "memory/probe.hpp"
#include "opencl/device.hpp"
#include "opencl/queue.hpp"

namespace zcopy::core {

// What the caller asks of a placement.
struct Policy {
  size_t kernel_alignment = 0;  // Zero: the device's base alignment.
  bool require_in_place = false;
  bool force_staging = false;

  // This policy, overridden by the non-zero fields of workspace or buffer options.
  template <class Options>
  Policy with(const Options& options) const {
    const size_t alignment = options.kernel_alignment;
    if ((alignment & (alignment - 1)) != 0) {
      fail(ZCOPY_ERROR_INVALID_ARGUMENT, "kernel_alignment is ", alignment,
           "; give a power of two in bytes, such as 16 for float4");
    }
    return {alignment != 0 ? alignment : kernel_alignment,
            require_in_place || options.require_in_place != 0,
            force_staging || options.force_staging != 0};
  }
};

class Workspace {
 public:
  static std::shared_ptr<Workspace> create(const zcopy_workspace_options& options);

  Workspace(cl_command_queue queue, const zcopy_workspace_options& options);

  cl_context context() const { return context_.get(); }
  const Device& device() const { return device_; }
  const std::shared_ptr<Queue>& queue() const { return queue_; }
  Counters& counters() const { return *counters_; }
  const Policy& policy() const { return policy_; }
  Probe& probe() { return probe_; }

 private:
  Policy policy_;
  Context context_;
  Device device_;
  std::shared_ptr<Counters> counters_ = std::make_shared<Counters>();
  std::shared_ptr<Queue> queue_;
  Probe probe_;
};

}  // namespace zcopy::core
