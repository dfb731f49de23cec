// The plan of a release: a table of the cases that occur, and the rules that hold for all.
#include "ownership/release_plan.hpp"

#include <gtest/gtest.h>

namespace zcopy::core::release_plan_test {
namespace {

using Way = ReleasePlan::Way;

TEST(ReleasePlans, Table) {
  struct Row {
    const char* what;
    ReleaseFacts facts;
    ReleasePlan plan;
  };
  const std::vector<Row> rows{
      {"a wrap", {.caller_needs_memory = true, .driver_reports_destruction = true}, {Way::kBlock}},
      {"a wrap with a callback",
       {.has_callback = true,
        .caller_needs_memory = true,
        .has_remains = true,
        .driver_reports_destruction = true},
       {Way::kRemainsLater, true}},
      {"the same where the driver has no callbacks",
       {.has_callback = true, .caller_needs_memory = true, .has_remains = true},
       {Way::kAllLater}},
      {"the same on an Intel GPU",
       {.has_callback = true,
        .caller_needs_memory = true,
        .has_remains = true,
        .driver_reports_destruction = true,
        .driver_blocks_in_release = true},
       {Way::kAllLater, true}},
      {"device memory", {.driver_reports_destruction = true}, {Way::kAtOnce}},
      {"device memory on an Intel GPU",
       {.driver_reports_destruction = true, .driver_blocks_in_release = true},
       {Way::kAtOnce}},
      {"a host block of zcopy's",
       {.has_remains = true, .driver_reports_destruction = true},
       {Way::kRemainsLater, true}},
      {"SVM", {.has_remains = true, .lacks_cl_mem = true}, {Way::kBlock}},
      {"SVM with a callback",
       {.has_callback = true, .has_remains = true, .lacks_cl_mem = true},
       {Way::kAllLater}},
      {"nested sub-buffers on NVIDIA",
       {.driver_reports_destruction = true, .objects_must_outlive_work = true},
       {Way::kBlock}},
      {"the same with a callback",
       {.has_callback = true,
        .has_remains = true,
        .driver_reports_destruction = true,
        .objects_must_outlive_work = true},
       {Way::kAllLater, true}}};
  for (const Row& row : rows) EXPECT_EQ(plan_release(row.facts), row.plan) << row.what;
}

TEST(ReleasePlans, RulesHoldForAllFacts) {
  constexpr unsigned kFacts = 7;
  static_assert(sizeof(ReleaseFacts) == kFacts * sizeof(bool), "give the new fact a bit below");
  for (unsigned bits = 0; bits < 1U << kFacts; ++bits) {
    SCOPED_TRACE(bits);
    const auto bit = [&](unsigned index) { return (bits >> index & 1U) != 0; };
    const ReleaseFacts facts{bit(0), bit(1), bit(2), bit(3), bit(4), bit(5), bit(6)};
    const ReleasePlan plan = plan_release(facts);
    const bool blocks = plan.way == Way::kBlock;
    const bool keeps_objects = blocks || plan.way == Way::kAllLater;

    EXPECT_FALSE(facts.has_callback && blocks);
    EXPECT_TRUE(blocks || facts.has_callback || !facts.caller_needs_memory);
    EXPECT_TRUE(keeps_objects || !facts.objects_must_outlive_work);
    // Somebody must wait for the user's kernels before the remains go: zcopy, or the driver.
    EXPECT_TRUE(keeps_objects || plan.awaits_destruction || !facts.has_remains);
    EXPECT_TRUE(facts.driver_reports_destruction || !plan.awaits_destruction);
  }
}

}  // namespace
}  // namespace zcopy::core::release_plan_test
