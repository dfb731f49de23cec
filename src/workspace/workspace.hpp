// One device, context and queue, shared by everything that was made from them.
#pragma once

#include <zcopy/workspace.h>

#include "routes/choice.hpp"
#include "workspace/fences.hpp"
#include "workspace/spare_memory.hpp"

namespace zcopy::core {

// A policy, overridden by the non-zero fields that workspace and buffer options share.
template <class Options>
Policy overridden(Policy policy, const Options& options) {
  const size_t alignment = options.kernel_alignment;
  if ((alignment & (alignment - 1)) != 0) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "kernel_alignment is ", alignment,
         "; give a power of two in bytes, such as 16 for float4");
  }
  if (alignment != 0) policy.kernel_alignment = alignment;
  policy.require_in_place |= options.require_in_place != 0;
  policy.force_staging |= options.force_staging != 0;
  return policy;
}

class Workspace {
 public:
  static std::shared_ptr<Workspace> create(const zcopy_workspace_options& options);

  Workspace(cl_command_queue queue, const zcopy_workspace_options& options, bool own_queue = false);

  cl_context context() const { return context_.get(); }
  const Device& device() const { return device_; }
  const std::shared_ptr<Queue>& queue() const { return queue_; }
  Counters& counters() const { return *queue_traits_.counters; }
  const Policy& policy() const { return policy_; }
  bool retains_handles() const { return retains_handles_; }
  ContextQueues& context_queues() const { return *queue_traits_.context_queues; }
  PinnedPool& pinned() { return pinned_; }
  SpareMemory& spare_memory() const { return spare_memory_; }
  Fences& fences() { return fences_; }
  // A further in-order queue.
  std::shared_ptr<Queue> make_queue() const;
  // For zcopy's own commands that must not wait for the user's work.
  std::shared_ptr<Queue> side_queue();
  std::shared_ptr<Queue> adopt_queue(cl_command_queue queue) const;
  Site site() { return {context(), device_, probe_, pinned_, counters()}; }
  // What an offset must be a multiple of to suit every device of the context.
  size_t sub_buffer_alignment() const { return sub_buffer_alignment_; }

 private:
  std::shared_ptr<Queue> queue_of(QueueHandle handle, bool is_own) const;

  Policy policy_;
  bool retains_handles_;
  Context context_;
  Device device_;
  Queue::Traits queue_traits_;
  std::shared_ptr<Queue> queue_;
  Mutex<Rank::kTable> side_queue_mutex_;
  std::shared_ptr<Queue> side_queue_;  // Made when it is first needed.
  Probe probe_;
  PinnedPool pinned_;
  mutable SpareMemory spare_memory_;
  Fences fences_{context_.get(), device_};
  std::shared_ptr<void> cuda_offer_;
  size_t sub_buffer_alignment_ = 1;
};

}  // namespace zcopy::core
