// Rings: steps end in order, with their own bytes and their own failures.
#include <deque>

#include "support/fixture.hpp"

namespace zcopy::test::ring_test {
namespace {

constexpr size_t kCount = 1024;

class Rings : public OnQueue {
 protected:
  void bind(Ring& ring) {
    for (Slot& slot : ring) {
      slot.io.set_input("x", x.emplace_back(kCount));
      slot.io.set_output("y", y.emplace_back(kCount));
    }
  }
  // Step N turns a ramp from 10 N into one from 10 N + 1.
  void submit(Ring& ring) {
    const Slot& slot = ring.take();
    x[slot.index()].fill(10 * static_cast<uint32_t>(slot.step()));
    ring.submit([&](const auto& run) { test::add(slot.queue(), run["x"], run["y"], kCount, 1); });
  }
  void submit_failed(Ring& ring) const {
    cl::UserEvent failed(tools::context_of(workspace));
    failed.setStatus(CL_OUT_OF_RESOURCES);
    clRetainEvent(failed());
    ring.submit([&](const auto&) { return Event(failed()); });
  }
  void expect_result(const Slot& slot) const {
    EXPECT_EQ(words(y[slot.index()]), ramp(kCount, 10 * static_cast<uint32_t>(slot.step()) + 1));
  }

  std::deque<Array> x;
  std::deque<Array> y;
};

TEST_F(Rings, StepsAreCollectedInOrderAndAFullRingRefuses) {
  Ring ring(workspace);
  bind(ring);
  EXPECT_FAILS(ring.collect(), ZCOPY_ERROR_NOT_IN_RUN, "submit one");
  for (uint64_t step = 0; step < 10; ++step) {
    while (ring.pending() < 3) submit(ring);
    EXPECT_FAILS(ring.take(), ZCOPY_ERROR_IN_RUN, "zcopy_ring_collect");
    const Slot& done = ring.collect();
    EXPECT_EQ(done.step(), step);
    expect_result(done);
  }
}

TEST_F(Rings, CallbackGetsEveryStepAndHoldsTheProducerBackWhileOneIsInFlight) {
  std::vector<uint64_t> seen;
  Ring ring(workspace, 2, [&](const Slot& slot, const Error* error) {
    EXPECT_EQ(error, nullptr);
    expect_result(slot);
    seen.push_back(slot.step());
  });
  bind(ring);
  Gate gate(ring.take().queue());
  gate.open_when_idle();
  for (int step = 0; step < 2; ++step) submit(ring);
  ring.take();
  EXPECT_TRUE(gate.is_open());
  for (int step = 0; step < 3; ++step) submit(ring);
  ring.wait();
  EXPECT_EQ(seen, (std::vector<uint64_t>{0, 1, 2, 3, 4}));
}

TEST_F(Rings, SlowLoopGetsAStepBeforeItsSlotIsNeeded) {
  int calls = 0;
  Ring ring(workspace, 3, [&](const Slot&, const Error*) { ++calls; });
  bind(ring);
  submit(ring);
  Stream::adopt(workspace, ring.begin()->queue()).wait();
  ring.take();
  EXPECT_EQ(calls, 1);
}

TEST_F(Rings, NoCallbackRunsBetweenTakingASlotAndSubmittingIt) {
  int calls = 0;
  Ring ring(workspace, 3, [&](const Slot&, const Error*) { ++calls; });
  Gate gate(ring.take().queue());
  ring.submit([](const auto&) {});
  ring.take();
  gate.open();
  Stream::adopt(workspace, ring.begin()->queue()).wait();
  ring.submit([](const auto&) {});
  EXPECT_EQ(calls, 0);
}

TEST_F(Rings, FailedStepIsReportedForThatStepAlone) {
  std::vector<uint64_t> failed;
  Ring told(workspace, 2, [&](const Slot& slot, const Error* error) {
    error != nullptr ? failed.push_back(slot.step()) : expect_result(slot);
  });
  bind(told);
  for (int step = 0; step < 6; ++step) step == 1 ? submit_failed(told) : submit(told);
  told.wait();
  EXPECT_EQ(failed, std::vector<uint64_t>{1});

  Ring asked(workspace);
  for (int step = 0; step < 3; ++step)
    step == 1 ? submit_failed(asked) : asked.submit([](const auto&) {});
  EXPECT_EQ(asked.collect().step(), 0U);
  EXPECT_FAILS(asked.collect(), ZCOPY_ERROR_COMMAND_FAILED, "step 1 failed");
  EXPECT_EQ(asked.collect().step(), 2U);
}

TEST_F(Rings, StepThatFailsLateDoesNotFailTheNext) {
  Ring ring(workspace);
  bind(ring);
  cl::UserEvent doomed(tools::context_of(workspace));
  clRetainEvent(doomed());
  ring.submit([&](const auto&) { return Event(doomed()); });
  submit(ring);
  doomed.setStatus(CL_OUT_OF_RESOURCES);
  EXPECT_FAILS(ring.collect(), ZCOPY_ERROR_COMMAND_FAILED, "step 0 failed");
  expect_result(ring.collect());
}

TEST_F(Rings, LaunchThatThrowsMakesNoStepAndACallbackThatThrowsLosesNone) {
  int calls = 0;
  Ring ring(workspace, 1, [&](const Slot&, const Error*) {
    if (++calls == 1) throw std::logic_error("the callback's");
  });
  bind(ring);
  EXPECT_THROW(ring.submit([](const auto&) { throw std::range_error("the launch's"); }),
               std::range_error);
  EXPECT_EQ(ring.pending(), 0U);
  submit(ring);
  EXPECT_THROW(ring.take(), std::logic_error);
  submit(ring);
  ring.wait();
  EXPECT_EQ(calls, 2);
  expect_result(*ring.begin());
}

TEST_F(Rings, CallbackOfTheCApiThatThrowsStopsTheWait) {
  const auto throws = [](const zcopy_slot*, zcopy_status, void*) {
    throw std::logic_error("the callback's");
  };
  const zcopy_ring_options options{sizeof options, 2, throws, nullptr};
  const std::unique_ptr<zcopy_ring, void (*)(zcopy_ring*)> ring(
      detail::result_of<zcopy_ring*>(zcopy_ring_create, workspace.get(), &options),
      zcopy_ring_release);
  Gate gate(detail::result_of<const zcopy_slot*>(zcopy_ring_slot, ring.get(), 0)->queue);
  for (int step = 0; step < 2; ++step) {
    check(zcopy_io_begin(detail::result_of<const zcopy_slot*>(zcopy_ring_take, ring.get())->io));
    check(zcopy_ring_submit(ring.get(), 0, nullptr));
  }
  gate.open();
  EXPECT_NE(zcopy_ring_wait(ring.get()), ZCOPY_OK);
  EXPECT_EQ(zcopy_ring_pending(ring.get()), 1U);
}

TEST_F(Rings, MisuseIsRefused) {
  EXPECT_FAILS(Ring(workspace, 65), ZCOPY_ERROR_INVALID_ARGUMENT, "up to 64");
  zcopy_ring* handle = nullptr;
  zcopy_status inside = ZCOPY_OK;
  Ring ring(workspace, 2, [&](const Slot&, const Error*) { inside = zcopy_ring_wait(handle); });
  handle = ring.get();
  const zcopy_slot* slot = nullptr;
  EXPECT_EQ(zcopy_ring_slot(handle, 2, &slot), ZCOPY_ERROR_OUT_OF_RANGE);
  EXPECT_FAILS(check(zcopy_ring_submit(handle, 0, nullptr)), ZCOPY_ERROR_NOT_IN_RUN, "take");
  ring.take();
  EXPECT_FAILS(check(zcopy_ring_submit(handle, 0, nullptr)), ZCOPY_ERROR_NOT_IN_RUN, "begin");
  ring.submit([](const auto&) {});
  ring.wait();
  EXPECT_EQ(inside, ZCOPY_ERROR_IN_RUN);
}

TEST_F(Rings, ReleaseWaitsForStepsInFlight) {
  {
    Ring ring(workspace, 1);
    bind(ring);
    submit(ring);
  }
  EXPECT_EQ(words(y[0]), ramp(kCount, 1));
}

}  // namespace
}  // namespace zcopy::test::ring_test
