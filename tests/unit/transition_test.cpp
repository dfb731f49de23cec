// Walks every pair of a reachable state and a step, and checks what must hold for all of them.
#include <set>

#include "ownership/ownership.hpp"
#include "support/fixture.hpp"

namespace zcopy::core::transition_test {
namespace {

using Side = Ownership::Side;

template <class Visit>
void for_each_pair(Visit visit) {
  // A buffer, and a binding's memory that starts on either side.
  std::vector<Ownership> open{{}, {Side::kDevice, 0, 1}, {Side::kHost, 0, 1}};
  std::set<Ownership> seen(open.begin(), open.end());
  while (!open.empty()) {
    const Ownership state = open.back();
    open.pop_back();
    for (int number = 0; number <= static_cast<int>(Step::kEvict); ++number) {
      const Transition change = transition(state, static_cast<Step>(number));
      SCOPED_TRACE(::testing::Message()
                   << "step " << number << " from side " << static_cast<int>(state.side) << ", "
                   << state.unbound << " unbound, " << state.bound << " bound, " << state.maps
                   << " maps, " << state.runs << " runs");
      visit(state, static_cast<Step>(number), change);
      const Ownership& next = change.next;
      if (std::max({next.unbound, next.bound, next.maps, next.runs}) <= 3 &&
          seen.insert(next).second)
        open.push_back(next);
    }
  }
  EXPECT_GT(seen.size(), 100U);
}

bool is_begin(Step step) { return step >= Step::kBeginReading && step <= Step::kBeginWriting; }

TEST(Transitions, EveryStateIsSoundAndARefusalChangesNothing) {
  for_each_pair([](const Ownership& state, Step /*step*/, const Transition& change) {
    EXPECT_TRUE(change.next.is_sound());
    if (change.refusal == ZCOPY_OK) return;
    EXPECT_EQ(change.next, state);
    EXPECT_EQ(change.hand_over, HandOver::kNone);
    EXPECT_THAT(change.reason, ::testing::HasSubstr("; "));
  });
}

TEST(Transitions, BytesNeverChangeSidesWithoutAHandOver) {
  // Whether kernels, and whether the host, may count on having the current bytes.
  const auto device_has = [](const Ownership& s) {
    return s.runs > 0 || s.unbound > 0 || s.side == Side::kDevice;
  };
  const auto only_host_has = [](const Ownership& s) {
    return s.side == Side::kHost && s.runs == 0;
  };
  for_each_pair([&](const Ownership& state, Step step, const Transition& change) {
    if (change.refusal != ZCOPY_OK) return;
    if (only_host_has(state) && device_has(change.next)) {
      EXPECT_EQ(change.hand_over, HandOver::kToDevice);
    }
    if (!only_host_has(state) && only_host_has(change.next)) {
      EXPECT_EQ(change.hand_over, HandOver::kToHost);
    }
    if (state.side == Side::kBoth &&
        (step == Step::kAddUnbound || (is_begin(step) && state.runs == 0))) {
      EXPECT_EQ(change.hand_over, HandOver::kToDevice);
    }
    if (change.next.side == Side::kNobody) {
      EXPECT_EQ(change.hand_over == HandOver::kWriteBack,
                state.side == Side::kDevice || state.run_writes);
    }
  });
}

TEST(Transitions, WhatIsOpenCanAlwaysBeClosed) {
  for_each_pair([](const Ownership& state, Step step, const Transition& change) {
    const unsigned open = step == Step::kUnmap         ? state.maps
                          : step == Step::kEnd         ? state.runs
                          : step == Step::kDropBound   ? state.bound
                          : step == Step::kDropUnbound ? state.unbound
                                                       : 0;
    if (open > 0) {
      EXPECT_EQ(change.refusal, ZCOPY_OK);
    }
    if (state.run_writes && is_begin(step)) {
      EXPECT_EQ(change.refusal, ZCOPY_ERROR_IN_RUN);
    }
  });
}

}  // namespace
}  // namespace zcopy::core::transition_test
