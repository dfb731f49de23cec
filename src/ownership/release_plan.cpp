#include "ownership/release_plan.hpp"

namespace zcopy::core {

ReleasePlan plan_release(const ReleaseFacts& facts) {
  using Way = ReleasePlan::Way;
  if (!facts.has_callback) {
    if (facts.caller_needs_memory) return {Way::kBlock};
    // These would have to be freed on another thread, and NVIDIA's allocations may fail while that
    // happens. So a caller that can wait does.
    if (facts.objects_must_outlive_work || facts.lacks_cl_mem) return {Way::kBlock};
  }

  // Only the driver knows of kernels on queues that zcopy has never seen.
  const bool awaits_destruction = facts.has_remains && facts.driver_reports_destruction;
  if (facts.objects_must_outlive_work) return {Way::kAllLater, awaits_destruction};
  if (!facts.has_remains) return {Way::kAtOnce};
  if (facts.driver_blocks_in_release) return {Way::kAllLater, awaits_destruction};
  // With no word from the driver, zcopy must itself wait for the user's kernels.
  if (!awaits_destruction) return {Way::kAllLater};
  return {Way::kRemainsLater, true};
}

}  // namespace zcopy::core
