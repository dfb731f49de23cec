// Registered memory: its pointers bind again for nothing, and nothing outlives the promise.
#include <zcopy/check.h>

#include "support/fixture.hpp"

namespace zcopy::test::registration_test {
namespace {

constexpr size_t kCount = 1024;

class Registrations : public OnQueue {
 protected:
  std::span<uint32_t> part(size_t index) const { return arena.part(index * kCount, kCount); }

  // Checks a run from one part into another, and returns the output's cl_mem.
  cl::Buffer step(size_t from, size_t to, uint32_t first) {
    std::ranges::copy(ramp(kCount, first), part(from).begin());
    io.set_input("x", part(from));
    io.set_output("y", part(to));
    cl::Buffer used;
    io.run([&](const auto& run) {
      add(run["x"], run["y"], kCount, 1);
      used = cl::Buffer(run["y"], true);
    });
    EXPECT_EQ(words(part(to)), ramp(kCount, first + 1));
    return used;
  }

  Array arena{40 * kCount};
  Io io{workspace};
};

TEST_F(Registrations, PointersThatComeBackKeepTheirMemory) {
  const Registration promise(arena);
  std::array<cl::Buffer, 4> first;
  for (uint32_t i = 0; i < 24; ++i) {
    const cl::Buffer used = step(i % 4, 4 + i % 4, i);
    if (i < 4) first[i] = used;
    EXPECT_EQ(used(), first[i % 4]());
    EXPECT_EQ(io.placement("y").placement, expected_placement());
  }
}

TEST_F(Registrations, ArraysMaySwapRolesOrBeBoth) {
  const Registration promise(arena);
  for (uint32_t i = 0; i < 4; ++i) step(i % 2, 1 - i % 2, i);
  const cl::Buffer before = step(0, 1, 10);
  step(1, 0, 20);
  EXPECT_EQ(step(1, 1, 30)(), before());
  EXPECT_EQ(step(1, 1, 40)(), before());
}

TEST_F(Registrations, NothingIsKeptWithoutThePromiseOrAfterIt) {
  if (extension(ZCOPY_CHECK_IGNORE_NAME) != nullptr)
    GTEST_SKIP() << "it holds old buffers over the same bytes";
  const cl::Buffer unpromised = step(0, 1, 1);
  EXPECT_NE(step(0, 1, 2)(), unpromised());
  std::optional<Registration> promise(std::in_place, arena);
  const cl::Buffer kept = step(2, 3, 3);
  step(4, 5, 4);
  promise.reset();
  promise.emplace(arena);
  EXPECT_NE(step(2, 3, 5)(), kept());
}

TEST_F(Registrations, WhatIsKeptGivesWayToOtherUses) {
  const Registration promise(arena);
  step(0, 1, 1);
  step(2, 3, 2);
  const auto both = arena.part(0, 2 * kCount);
  EXPECT_EQ(Buffer::wrap(workspace, both, ZCOPY_READ_WRITE).placement(), expected_placement());
  step(0, 1, 3);
  step(2, 3, 4);
  Io other(workspace);
  other.set_inout("both", both);
  EXPECT_EQ(other.placement("both").placement, expected_placement());
}

TEST_F(Registrations, PointersThatNeverComeBackAreNotAllPinned) {
  if (expected_placement() != ZCOPY_MIRRORED) GTEST_SKIP() << "only a mirroring driver pins";
  const Registration promise(arena);
  for (uint32_t i = 0; i < 20; ++i) step(2 * i, 2 * i + 1, i);
  EXPECT_EQ(io.placement("y").placement, ZCOPY_STAGED);
  for (uint32_t i = 0; i < 40; ++i) step(2 * (i % 20), 2 * (i % 20) + 1, i);
  EXPECT_EQ(io.placement("y").placement, ZCOPY_MIRRORED);
}

TEST_F(Registrations, APoolIsKeptEvenAfterManyPointersThatNeverCameBack) {
  for (uint32_t i = 0; i < 20; ++i) {
    const Registration brief(arena);
    step(2 * i, 2 * i + 1, i);
  }
  const Registration promise(arena);
  for (uint32_t i = 0; i < 4; ++i) step(i % 2, 2 + i % 2, i);
  const cl::Buffer before = step(0, 2, 5);
  step(1, 3, 6);
  EXPECT_EQ(step(0, 2, 7)(), before());
  EXPECT_EQ(io.placement("y").placement, expected_placement());
}

TEST_F(Registrations, EachPromiseEndsOnce) {
  for (int i = 0; i < 2; ++i) check(zcopy_host_register(arena.data(), 64));
  EXPECT_FAILS(check(zcopy_host_unregister(arena.data(), 32)), ZCOPY_ERROR_INVALID_ARGUMENT,
               "very pointer and size");
  for (int i = 0; i < 2; ++i) check(zcopy_host_unregister(arena.data(), 64));
  EXPECT_EQ(zcopy_host_unregister(arena.data(), 64), ZCOPY_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(zcopy_host_register(nullptr, 64), ZCOPY_ERROR_NULL_POINTER);
}

TEST_F(Registrations, PromisesEndWhileAnotherThreadBinds) {
  arena.fill(1);
  on_threads(2, [&](uint32_t thread) {
    Io mine(workspace);
    const Array out(kCount);
    for (uint32_t i = 0; i < 200; ++i) {
      const Registration promise(arena);
      const size_t first = (i / 3 + thread) % 2 * kCount + 2 * kCount * thread;
      mine.set_input("x", arena.part(first, kCount));
      mine.set_output("y", out);
      mine.run([&](const auto& run) { add(run["x"], run["y"], kCount, 0); });
      ASSERT_EQ(words(out), ramp(kCount, static_cast<uint32_t>(1 + first)));
    }
  });
}

}  // namespace
}  // namespace zcopy::test::registration_test
