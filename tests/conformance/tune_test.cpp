// Tuning, on a clock that only the step moves.
#include "support/fixture.hpp"

namespace zcopy::test::tune_test {
namespace {

constexpr size_t kCount = 4096;

double now = 0;

TuneOptions on_test_clock() {
  TuneOptions options;
  options.clock = [](void* /*data*/) { return now; };
  return options;
}

SUITE_ON_BOTH_QUEUES(Tune);

struct Bound {
  explicit Bound(const Workspace& workspace) : io(workspace) {
    io.set_input("x", x);
    io.set_output("y", y);
  }
  bool is_staged(const char* name) { return io.placement(name).placement == ZCOPY_STAGED; }

  Array x{kCount, 1};
  Array y{kCount, 500};
  Io io;
};

// A command buffer that has recorded the handles relies on this.
TEST_P(Tune, BoundBuffersKeepTheirHandlesThroughRebindingAndTuning) {
  Bound bound(workspace);
  const Array x(kCount);
  const Array y(kCount);
  const Buffer in = Buffer::wrap(workspace, x, ZCOPY_READ);
  const Buffer out = Buffer::wrap(workspace, y, ZCOPY_WRITE);
  const std::pair recorded(in.mem(), out.mem());
  const auto replay = [&](const zcopy::Run& run) {
    EXPECT_EQ(std::pair(run["x"], run["y"]), recorded);
    add(recorded.first, recorded.second, kCount, 1);
    now += 1000;
  };
  for (uint32_t step = 0; step < 8; ++step) {
    // Other arrays come and go under the same names.
    bound.io.set_input("x", bound.x);
    bound.io.set_output("y", bound.y);
    run_add(bound.io, kCount, 1);
    bound.io.set_input("x", in);
    bound.io.set_output("y", out);
    x.fill(step);
    if (step == 4) bound.io.tune(replay, on_test_clock());
    bound.io.run(replay);
    EXPECT_EQ(words(y), ramp(kCount, step + 1));
  }
}

TEST_P(Tune, KeepsTheFastestMixAndCanBeGivenItBack) {
  Bound first(workspace);
  const zcopy_placement usual = first.io.placement("y").placement;
  const Tuning tuning = first.io.tune(
      [&](const zcopy::Run& run) {
        add(run["x"], run["y"], kCount, 1);
        now += first.is_staged("x") ? 5000 : 9000;
        now += first.io.placement("y").placement == usual ? 1000 : 4000;
      },
      on_test_clock());

  EXPECT_EQ(tuning.placements, (Placements{{"x", ZCOPY_STAGED}, {"y", usual}}));
  EXPECT_EQ(tuning.microseconds, 6000);
  EXPECT_EQ(tuning.trials[0].placements, (Placements{{"x", usual}, {"y", usual}}));
  EXPECT_EQ(words(first.y), ramp(kCount, 500));
  EXPECT_TRUE(first.is_staged("x"));
  run_add(first.io, kCount, 2);
  EXPECT_EQ(words(first.y), ramp(kCount, 3));

  Bound second(workspace);
  second.io.set_placements(tuning.placements);
  run_add(second.io, kCount, 3);
  EXPECT_EQ(words(second.y), ramp(kCount, 4));
  EXPECT_TRUE(second.is_staged("x"));
  EXPECT_EQ(second.io.placement("y").placement, usual);
  second.io.set_placements({{"x", {}}});
  EXPECT_EQ(second.io.placement("x").placement, usual);
}

TEST_P(Tune, EveryRunStartsFromTheSameValuesAndAllAreRestored) {
  const Array updated(kCount, 7);
  const Array both_names(kCount, 20);
  const Array wrapped(kCount, 40);
  const Buffer buffer = Buffer::wrap(workspace, wrapped, ZCOPY_READ_WRITE);
  const Buffer seen = Buffer::allocate(workspace, updated.bytes());
  Io io(workspace);
  io.set_inout("updated", updated);
  io.set_input("from", both_names);
  io.set_output("to", both_names);
  io.set_inout("buffer", buffer);
  size_t steps = 0;
  const auto update = [&](cl_mem from, cl_mem to, uint32_t first) {
    add(from, seen.mem(), kCount, 0);
    EXPECT_EQ(words(seen.read<uint32_t>()), ramp(kCount, first)) << "step " << steps;
    add(from, to, kCount, 1);
  };
  const Tuning tuning = io.tune(
      [&](const zcopy::Run& run) {
        update(run["updated"], run["updated"], 7);
        update(run["from"], run["to"], 20);
        update(run["buffer"], run["buffer"], 40);
        ++steps;
        now += 10000;
      },
      on_test_clock());

  EXPECT_GE(steps, 3U);
  EXPECT_EQ(words(updated), ramp(kCount, 7));
  EXPECT_EQ(words(both_names), ramp(kCount, 20));
  EXPECT_EQ(words(wrapped), ramp(kCount, 40));
  for (const Trial& trial : tuning.trials) {
    EXPECT_EQ(trial.placements.at("from"), trial.placements.at("to"));
    EXPECT_EQ(trial.placements.at("buffer"), buffer.placement());
  }
}

TEST_P(Tune, LeavesTheBytesBetweenRowsToTheirOwner) {
  constexpr size_t kPitch = 64;
  const Array picture(kCount, 1);
  Io io(workspace);
  io.set_rows("left", ZCOPY_READ_WRITE, picture.data(), 2 * kPitch, kCount / kPitch, 4 * kPitch);
  // The clock is read outside the runs, where the owner of the right half may write it.
  static uint32_t* right = nullptr;
  right = &picture[kPitch - 1];
  TuneOptions options;
  options.clock = [](void* /*data*/) {
    *right = 12345;
    return now;
  };
  uint32_t steps = 0;
  io.tune(
      [&](const zcopy::Run& run) {
        add(run["left"], run["left"], kPitch / 2, 1);
        now += 10000;
        ++steps;
      },
      options);
  Words expected = ramp(kCount, 1);
  expected[kPitch - 1] = 12345;
  EXPECT_GE(steps, 3U);
  EXPECT_EQ(words(picture), expected);
}

TEST_P(Tune, DropsAMixUnderWhichTheStepFails) {
  Bound bound(workspace);
  if (bound.is_staged("y")) GTEST_SKIP() << "the first mix would fail";
  const Tuning tuning = bound.io.tune(
      [&](const zcopy::Run& run) {
        add(run["x"], run["y"], kCount, 1);
        if (bound.is_staged("y")) throw std::runtime_error("no staged output, please");
        now += bound.is_staged("x") ? 5000 : 9000;
      },
      on_test_clock());
  EXPECT_EQ(tuning.placements.at("x"), ZCOPY_STAGED);
  EXPECT_FALSE(bound.is_staged("y"));
  EXPECT_THAT(tuning.trials, ::testing::Contains(::testing::Field(
                                 &Trial::failure, HasSubstr("no staged output, please"))));
  EXPECT_EQ(words(bound.y), ramp(kCount, 500));
}

TEST_P(Tune, PassesOnAFailureOfTheFirstMixAndChangesNothing) {
  // The second number is a step of the second mix, if there is one.
  for (const size_t good_steps : {0, 4}) {
    Bound bound(workspace);
    const zcopy_placement usual = bound.io.placement("y").placement;
    if (good_steps > 0 && usual == ZCOPY_STAGED) continue;
    size_t steps = 0;
    const auto step = [&](const zcopy::Run& run) {
      add(run["x"], run["y"], kCount, 1);
      now += 10000;
      if (steps++ >= good_steps) throw std::domain_error("the step's own");
    };
    EXPECT_THROW(bound.io.tune(step, on_test_clock()), std::domain_error);
    EXPECT_EQ(words(bound.y), ramp(kCount, 500));
    EXPECT_EQ(bound.io.placement("y").placement, usual);
    run_add(bound.io, kCount, 1);
    EXPECT_EQ(words(bound.y), ramp(kCount, 2));
  }
}

TEST_P(Tune, StopsAtItsLimitOfTime) {
  Bound bound(workspace);
  TuneOptions options = on_test_clock();
  options.max_milliseconds = 20;
  EXPECT_EQ(bound.io.tune([](const zcopy::Run& /*run*/) { now += 10000; }, options).trials.size(),
            1U);
}

TEST_P(Tune, WaitsForAnotherIosRunBeforeItSavesAnArray) {
  Bound producer(workspace);
  Io io(workspace);
  io.set_inout("y", producer.y);
  zcopy::Run run = producer.io.begin();
  Gate gate(queue());
  gate.open_when_idle();
  add(run["x"], run["y"], kCount, 1);
  const Event done = run.end_async();
  io.tune([](const zcopy::Run& /*run*/) { now += 10000; }, on_test_clock());
  done.wait();
  EXPECT_EQ(words(producer.y), ramp(kCount, 2));
}

TEST_P(Tune, PlacementsWithAnUnknownNameChangeNothing) {
  Bound bound(workspace);
  const zcopy_placement usual = bound.io.placement("x").placement;
  EXPECT_THROW(bound.io.set_placements({{"x", ZCOPY_STAGED}, {"z", ZCOPY_STAGED}}), Error);
  EXPECT_EQ(bound.io.placement("x").placement, usual);
}

TEST_P(Tune, RefusesWhatItCannotDo) {
  Bound bound(workspace);
  const auto ends_the_run = [](zcopy_io* io, void* /*data*/) { return zcopy_io_end(io); };
  EXPECT_FAILS(check(zcopy_io_tune(bound.io.get(), ends_the_run, nullptr, nullptr, nullptr)),
               ZCOPY_ERROR_IN_RUN, "return from the step");
  EXPECT_FAILS(check(zcopy_io_tune(bound.io.get(), nullptr, nullptr, nullptr, nullptr)),
               ZCOPY_ERROR_NULL_POINTER, "the step");
  EXPECT_FAILS(bound.io.set_placements({{"z", ZCOPY_STAGED}}), ZCOPY_ERROR_UNKNOWN_NAME, "'z'");
  EXPECT_FAILS(bound.io.set_placements({{"x", static_cast<zcopy_placement>(9)}}),
               ZCOPY_ERROR_INVALID_ARGUMENT, "not a placement");
  const zcopy::Run run = bound.io.begin();
  EXPECT_FAILS(bound.io.tune([](const zcopy::Run& /*run*/) {}), ZCOPY_ERROR_IN_RUN,
               "cannot be tuned");
}

}  // namespace
}  // namespace zcopy::test::tune_test
