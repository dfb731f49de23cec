// The same maps, views, bindings and copies on every route that the device has.
#include "support/routes.hpp"

namespace zcopy::test::route_test {
namespace {

constexpr size_t kBytes = 8192;

class Routes : public ::testing::WithParamInterface<std::tuple<zcopy_route, bool>>, public OnQueue {
 protected:
  Routes() : OnQueue(std::get<1>(GetParam())) {}

  const zcopy_route route = std::get<0>(GetParam());
  const Bytes first = pattern(kBytes, 1);
  Buffer buffer = make_buffer(workspace, route, first);
};

INSTANTIATE_TEST_SUITE_P(Device, Routes,
                         ::testing::Combine(::testing::ValuesIn(device_routes()),
                                            ::testing::Bool()),
                         [](const auto& test) {
                           std::string name = zcopy_route_name(std::get<0>(test.param));
                           std::ranges::replace(name, '-', '_');
                           return name + (std::get<1>(test.param) ? "" : "_out_of_order");
                         });

TEST_P(Routes, KernelsAndMapsSeeEachOther) {
  EXPECT_EQ(buffer.route(), route);
  bump(queue(), buffer, 3);
  buffer.map<uint8_t>(ZCOPY_READ_WRITE, 101, 1)[0] += 9;
  bump(queue(), buffer, 1);
  EXPECT_EQ(contents(buffer), bumped(bumped(first, 4), 9, 101, 1));
}

TEST_P(Routes, ViewsAtAnyOffsetAreCoherent) {
  const size_t base =
      cl::Device(workspace.device(), true).getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8;
  const Buffer aligned = buffer.view(base, 2000);
  const Buffer halfway = buffer.view(base / 2, 2000);
  const Buffer inner = aligned.view(3, 10);
  EXPECT_EQ(halfway.mem(), nullptr);
  EXPECT_EQ(aligned.mem() != nullptr, buffer.mem() != nullptr && route != ZCOPY_ROUTE_ARM_IMPORT);
  bump(queue(), aligned, 1);
  bump(queue(), halfway, 2);
  std::ranges::fill(inner.overwrite<uint8_t>(), 50);
  bump(queue(), buffer, 4);

  Bytes expected = bumped(bumped(first, 1, base, 2000), 2, base / 2, 2000);
  std::fill_n(&expected[base + 3], 10, 50);
  expected = bumped(expected, 4);
  EXPECT_EQ(contents(buffer), expected);
  EXPECT_EQ(contents(aligned), Bytes(&expected[base], &expected[base + 2000]));
}

// NVIDIA's driver uses freed memory unless these sub-buffers go from the newest to the oldest.
TEST_P(Routes, ViewsThatOverlapInPartComeAndGo) {
  const Buffer parent = make_buffer(workspace, route, pattern(1024, 1));
  {
    const Buffer all = parent.view(0, 1024);
    bump(queue(), parent, 1);
    const Buffer high = parent.view(512, 512);
    const Buffer low = parent.view(0, 768);
    bump(queue(), low, 2);
    bump(queue(), high, 4);
    bump(queue(), high, 8);
  }
  EXPECT_EQ(contents(parent), bumped(bumped(bumped(pattern(1024, 1), 1), 2, 0, 768), 12, 512, 512));
}

TEST_P(Routes, ViewsMapTogetherAndDetachWithTheirParent) {
  const Buffer low = buffer.view(0, 1000);
  const Buffer high = buffer.view(1024, 1000);
  {
    const auto a = low.overwrite<uint8_t>();
    const auto b = high.map<uint8_t>(ZCOPY_READ_WRITE);
    std::ranges::copy(b, a.begin());
    EXPECT_FAILS(buffer.read<uint8_t>(), ZCOPY_ERROR_MAPPED, "another handle");
  }
  EXPECT_EQ(contents(low), Bytes(&first[1024], &first[2024]));
  buffer.release();
  EXPECT_EQ(high.mem(), nullptr);
  EXPECT_FAILS(high.read<uint8_t>(), ZCOPY_ERROR_RELEASED, "parent");
}

TEST_P(Routes, OuterViewMayGoBeforeAnInnerOne) {
  Buffer outer = buffer.view(1024, 4096);
  Buffer inner = outer.view(1024, 100);
  bump(queue(), outer, 1);
  bump(queue(), inner, 2);
  outer.release();
  inner.release();
  EXPECT_EQ(contents(buffer), bumped(bumped(first, 1, 1024, 4096), 2, 2048, 100));
}

TEST_P(Routes, BoundBufferIsUpdatedByEachRun) {
  Io io(workspace);
  io.set_input("x", buffer);
  io.set_output("y", buffer);
  cl::Kernel kernel = kernel_named("bump");
  kernel.setArg(1, cl_ulong{0});
  kernel.setArg(2, uint8_t{1});
  for (const unsigned seed : {5U, 6U, 7U}) {
    if (seed == 7) copy(workspace, at(buffer), at(pattern(kBytes, seed).data()), kBytes);
    if (seed != 7) std::ranges::copy(pattern(kBytes, seed), buffer.overwrite<uint8_t>().begin());
    auto run = io.begin();
    run.set_kernel_arg("y", kernel(), 0);
    queue.enqueueNDRangeKernel(kernel, cl::NullRange, kBytes, 1);
    seed == 6 ? run.end_async().wait() : run.end();
    EXPECT_EQ(contents(buffer), bumped(pattern(kBytes, seed), 1));
  }
}

TEST_P(Routes, CopiesWithEveryOtherRouteMoveExactlyTheirBytes) {
  Bytes expected = first;
  for (const zcopy_route other_route : device_routes()) {
    const Bytes source = pattern(kBytes, other_route * 10);
    const Buffer other = make_buffer(workspace, other_route, source);
    for (const size_t offset : {1U, 3U, 8U}) {
      if (offset == 3)
        copy_async(workspace, at(buffer, offset * 100 + 1), at(other, offset), 50).wait();
      if (offset != 3) copy(workspace, at(buffer, offset * 100 + 1), at(other, offset), 50);
      std::copy_n(&source[offset], 50, &expected[offset * 100 + 1]);
    }
    ASSERT_EQ(contents(buffer), expected) << zcopy_route_name(other_route);
  }
}

TEST_P(Routes, PitchedCopiesLeaveThePaddingAlone) {
  const Bytes source = pattern(1000, 99);
  copy(workspace, at(buffer, 70, 64), at(source.data(), 13), 10, 10);
  copy(workspace, at(buffer, 4001, 20), at(buffer, 70, 64), 10, 10);
  Bytes seen(120, 0);
  copy(workspace, at(seen.data(), 12), at(buffer, 4001, 20), 10, 10);

  Bytes expected = first;
  Bytes expected_seen(120, 0);
  for (size_t row = 0; row < 10; ++row) {
    for (uint8_t* to :
         {&expected[70 + row * 64], &expected[4001 + row * 20], &expected_seen[row * 12]}) {
      std::copy_n(&source[row * 13], 10, to);
    }
  }
  EXPECT_EQ(contents(buffer), expected);
  EXPECT_EQ(seen, expected_seen);
}

TEST_P(Routes, PlainCopyIsDoneWithItsSourceAndAsyncCopyBorrowsIt) {
  Bytes source = pattern(kBytes, 20);
  {
    Gate gate(queue());
    gate.open_when_idle();
    copy(workspace, at(buffer), at(source.data()), kBytes);
    std::ranges::fill(source, 0);
  }
  EXPECT_EQ(contents(buffer), pattern(kBytes, 20));

  source = pattern(kBytes, 30);
  Bytes back(kBytes);
  Gate gate(queue());
  const Event written = copy_async(workspace, at(buffer), at(source.data()), kBytes);
  bump(queue(), buffer, 1);
  const Event read = copy_async(workspace, at(back.data()), at(buffer), kBytes, 1, written);
  gate.open();
  read.wait();
  EXPECT_EQ(back, bumped(pattern(kBytes, 30), 1));
}

TEST_P(Routes, CopiesInFlightIntoTheSameBytesKeepTheirOrder) {
  const Bytes longer = pattern(1024, 40);
  const Bytes shorter = pattern(32, 50);
  Bytes expected = first;
  std::ranges::copy(longer, expected.begin());
  std::ranges::copy(shorter, expected.begin());
  Gate gate(queue());
  const Event earlier = copy_async(workspace, at(buffer), at(longer.data()), longer.size());
  gate.open_when_idle();
  copy_async(workspace, at(buffer), at(shorter.data()), shorter.size()).wait();
  bump(queue(), buffer, 1);
  EXPECT_EQ(contents(buffer), bumped(expected, 1));
}

TEST_P(Routes, ReleaseWithWorkInFlightIsSafe) {
  const Buffer result = make_buffer(workspace, ZCOPY_ROUTE_DEVICE, Bytes(kBytes));
  Gate gate(queue());
  bump(queue(), buffer, 1);
  const Event copied = copy_async(workspace, at(result), at(buffer), kBytes);
  gate.open_when_idle();
  buffer.release();
  EXPECT_EQ(contents(result), bumped(first, 1));
}

}  // namespace
}  // namespace zcopy::test::route_test
