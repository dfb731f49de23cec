// Inouts, making a bound buffer ordinary again, and the queries of ownership.
#include "support/routes.hpp"

namespace zcopy::test::ownership_test {
namespace {

constexpr size_t kCount = 2048;

SUITE_ON_BOTH_QUEUES(Ownership);

TEST_P(Ownership, InoutIsReadAndWritten) {
  const Array array(kCount);
  const Buffer own = Buffer::allocate(workspace, array.bytes());
  Io io(workspace);
  io.set_inout("array", array);
  io.set_inout("own", own);
  for (const uint32_t first : {10U, 500U}) {
    array.fill(first);
    std::ranges::copy(ramp(kCount, first), own.overwrite<uint32_t>().begin());
    io.run([&](auto& run) {
      for (const char* name : {"array", "own"}) add(run[name], run[name], kCount / 2, 1);
    });
    Words expected = ramp(kCount, first);
    for (size_t i = 0; i < kCount / 2; ++i) ++expected[i];
    EXPECT_EQ(words(array), expected);
    EXPECT_EQ(words(own.read<uint32_t>()), expected);
  }
  EXPECT_FAILS(io.set_output("array", array), ZCOPY_ERROR_INVALID_ARGUMENT, "is an inout");
}

TEST_P(Ownership, UnboundBufferIsTheDevicesUntilItsNextRun) {
  for (const zcopy_route route : device_routes()) {
    SCOPED_TRACE(zcopy_route_name(route));
    const Buffer buffer = make_buffer(workspace, route, pattern(1024, 1));
    Io io(workspace);
    io.set_input("x", buffer);
    std::ranges::copy(pattern(1024, 2), buffer.overwrite<uint8_t>().begin());
    buffer.unbind();
    EXPECT_EQ(buffer.ownership().owner, ZCOPY_OWNER_DEVICE);
    bump(queue(), buffer, 3);
    {
      const auto run = io.begin();
      EXPECT_FAILS(buffer.unbind(), ZCOPY_ERROR_IN_RUN, "zcopy_io_end");
    }
    EXPECT_EQ(buffer.ownership().owner, ZCOPY_OWNER_HOST);
    EXPECT_EQ(contents(buffer), bumped(pattern(1024, 2), 3));
  }
}

TEST_P(Ownership, RefusalsAreForetoldWithTheirReason) {
  const Buffer buffer = Buffer::allocate(workspace, 64);
  const auto refused = [&] {
    std::vector<unsigned> actions;
    for (unsigned action = ZCOPY_ACTION_MAP_READ; action <= ZCOPY_ACTION_MOVE; ++action) {
      if (buffer.refusal(static_cast<zcopy_action>(action))) actions.push_back(action);
    }
    return actions;
  };
  using ::testing::ElementsAre;
  EXPECT_THAT(refused(), ElementsAre(ZCOPY_ACTION_UNMAP));
  {
    const auto open = buffer.read<char>();
    EXPECT_THAT(refused(),
                ElementsAre(ZCOPY_ACTION_MAP_WRITE, ZCOPY_ACTION_KERNEL_WRITE, ZCOPY_ACTION_BIND,
                            ZCOPY_ACTION_RUN_READ, ZCOPY_ACTION_RUN_WRITE, ZCOPY_ACTION_COPY_TO,
                            ZCOPY_ACTION_MOVE));
    EXPECT_STREQ(zcopy_owner_name(buffer.ownership().owner), "host");
  }
  Io io(workspace);
  io.set_input("x", buffer);
  EXPECT_THAT(refused(),
              ElementsAre(ZCOPY_ACTION_UNMAP, ZCOPY_ACTION_KERNEL_READ, ZCOPY_ACTION_KERNEL_WRITE));
  EXPECT_THAT(buffer.refusal(ZCOPY_ACTION_KERNEL_READ)->what(), HasSubstr("zcopy_buffer_unbind"));
  const auto run = io.begin();
  EXPECT_EQ(buffer.refusal(ZCOPY_ACTION_MAP_READ)->status(), ZCOPY_ERROR_IN_RUN);
  EXPECT_EQ(buffer.ownership().open_runs, 1U);
  EXPECT_FAILS(buffer.refusal(static_cast<zcopy_action>(0)), ZCOPY_ERROR_INVALID_ARGUMENT,
               "not an action");
}

}  // namespace
}  // namespace zcopy::test::ownership_test
