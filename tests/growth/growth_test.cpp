// Ten times the objects must cost about ten times the work. The work is the number of the library's
// basic blocks that the calling thread enters. That leaves out the driver and the C library.
#include <gtest/gtest.h>

#include <iostream>

#include "growth_cases.hpp"

namespace {
thread_local uint64_t blocks_entered = 0;
}  // namespace

// The compiler has put a call of this into every block of zcopy_counted.
extern "C" __attribute__((visibility("default"))) void __sanitizer_cov_trace_pc() {
  ++blocks_entered;
}

namespace zcopy::bench {
namespace {

constexpr size_t kFew = 200;
constexpr size_t kMany = 10 * kFew;
// Work that is all n log n would grow by 14.3 times.
constexpr double kMostGrowth = 15;

double growth_of(const GrowthCase& one) {
  const Workspace workspace;
  const auto work_for = [&](size_t count) {
    blocks_entered = 0;
    one.work(workspace, count);
    return blocks_entered;
  };
  // A workspace probes its driver at the first use, and that would hide some of the growth.
  work_for(kFew);
  const uint64_t few = work_for(kFew);
  const uint64_t many = work_for(kMany);
  const double growth = static_cast<double>(many) / static_cast<double>(few);
  std::cout << one.name << ": " << few << " blocks for " << kFew << ", and " << many << " for "
            << kMany << ", which is " << growth << " times\n";
  return growth;
}

using Growth = ::testing::TestWithParam<GrowthCase>;

TEST_P(Growth, IsNearlyLinear) { EXPECT_LT(growth_of(GetParam()), kMostGrowth); }

INSTANTIATE_TEST_SUITE_P(Of, Growth, ::testing::ValuesIn(growth_cases()),
                         [](const auto& one) { return one.param.name; });

TEST(Counting, NoticesQuadraticWork) {
  const auto calls_for_pairs = [](const Workspace& /*workspace*/, size_t count) {
    for (size_t i = 0; i < count * count / 100; ++i) zcopy_version();
  };
  EXPECT_GT(growth_of({"calls_for_pairs", calls_for_pairs}), kMostGrowth);
}

}  // namespace
}  // namespace zcopy::bench
