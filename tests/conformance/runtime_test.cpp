// What a runtime's allocator needs: uses, allocation by pointer, and the limits of copies.
#include "support/routes.hpp"

namespace zcopy::test::runtime_test {
namespace {

using Runtime = OnQueue;

TEST_F(Runtime, UseAndForcedRouteAreHonoured) {
  const auto allocate = [&](auto wish) {
    return Buffer::allocate(workspace, 4096, ZCOPY_READ_WRITE, BufferOptions(wish));
  };
  EXPECT_EQ(allocate(ZCOPY_USE_INTERMEDIATE).placement(), ZCOPY_DEVICE_ONLY);
  if (expected_placement() == ZCOPY_IN_PLACE ||
      (expected_placement() == ZCOPY_MIRRORED && workspace.has_route(ZCOPY_ROUTE_NV_HOST))) {
    EXPECT_EQ(allocate(ZCOPY_USE_STREAMED).placement(), ZCOPY_IN_PLACE);
  }
  EXPECT_FAILS(allocate(ZCOPY_ROUTE_KHR_DMA_BUF), ZCOPY_ERROR_UNSUPPORTED,
               "'khr-dma-buf' cannot serve");
  EXPECT_FAILS(allocate(static_cast<zcopy_route>(99)), ZCOPY_ERROR_INVALID_ARGUMENT, "not a route");
  const Array array(16);
  EXPECT_FAILS(Buffer::wrap(workspace, array, ZCOPY_READ, BufferOptions(ZCOPY_ROUTE_DEVICE)),
               ZCOPY_ERROR_UNSUPPORTED, "zcopy probe");
}

TEST_F(Runtime, AnyAddressInsideFindsItsBuffer) {
  for (const zcopy_use use : {ZCOPY_USE_GENERAL, ZCOPY_USE_INTERMEDIATE}) {
    const BufferOptions options(use);
    void* start = nullptr;
    check(zcopy_pointer_allocate(workspace.get(), 1000, &options, &start));
    zcopy_buffer* found = nullptr;
    size_t offset = 0;
    check(zcopy_pointer_lookup(workspace.get(), static_cast<char*>(start) + 999, &found, &offset));
    EXPECT_EQ(offset, 999U);
    EXPECT_EQ(zcopy_buffer_host_pointer(found), use == ZCOPY_USE_GENERAL ? start : nullptr);
    Bytes back(1000);
    copy(workspace, zcopy_at_buffer(found, 0, 0), at(pattern(1000, 4).data()), 1000);
    copy(workspace, at(back.data()), zcopy_at_buffer(found, 0, 0), 1000);
    EXPECT_EQ(back, pattern(1000, 4));
    EXPECT_EQ(
        zcopy_pointer_lookup(workspace.get(), static_cast<char*>(start) + 1000, &found, nullptr),
        ZCOPY_ERROR_WRONG_OWNER);
  }
}

TEST_F(Runtime, WrongFreesFreeNothing) {
  void* start = nullptr;
  check(zcopy_pointer_allocate(workspace.get(), 64, nullptr, &start));
  int foreign = 0;
  EXPECT_FAILS(check(zcopy_pointer_free(workspace.get(), &foreign)), ZCOPY_ERROR_WRONG_OWNER,
               "not inside");
  EXPECT_FAILS(check(zcopy_pointer_free(workspace.get(), static_cast<char*>(start) + 8)),
               ZCOPY_ERROR_WRONG_OWNER, "8 bytes inside");
  EXPECT_FAILS(check(zcopy_pointer_free(shared_workspace().get(), start)), ZCOPY_ERROR_WRONG_OWNER,
               "another workspace");
  zcopy_buffer* borrowed = nullptr;
  check(zcopy_pointer_lookup(workspace.get(), start, &borrowed, nullptr));
  EXPECT_FAILS(check(zcopy_buffer_release(borrowed)), ZCOPY_ERROR_WRONG_OWNER,
               "zcopy_pointer_free");
  EXPECT_EQ(zcopy_pointer_free(workspace.get(), start), ZCOPY_OK);
  EXPECT_FAILS(check(zcopy_pointer_free(workspace.get(), start)), ZCOPY_ERROR_WRONG_OWNER,
               "only once");
}

TEST_F(Runtime, CopyIntoMemoryThatKernelsOnlyRead) {
  const Array weights(256);
  const Buffer buffer = Buffer::wrap(workspace, weights, ZCOPY_READ);
  const Buffer out = Buffer::allocate(workspace, 1024);
  copy(workspace, at(buffer), at(ramp(256, 40).data()), 1024);
  add(buffer.mem(), out.mem(), 256, 1);
  EXPECT_EQ(words(buffer.read<uint32_t>()), ramp(256, 40));
  EXPECT_EQ(words(out.read<uint32_t>()), ramp(256, 41));
}

TEST_F(Runtime, BadCopiesChangeNothing) {
  const Array array(256);
  const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  Bytes host(2048);
  EXPECT_FAILS(copy(workspace, at(buffer, 1), at(host.data()), 1024), ZCOPY_ERROR_OUT_OF_RANGE,
               "outside");
  EXPECT_FAILS(copy(workspace, at(buffer, 0, SIZE_MAX / 2), at(host.data()), 8, 4),
               ZCOPY_ERROR_OUT_OF_RANGE, "overflow");
  EXPECT_FAILS(copy(workspace, at(buffer, 0, 4), at(host.data()), 8, 2),
               ZCOPY_ERROR_INVALID_ARGUMENT, "pitch");
  EXPECT_FAILS(copy(workspace, at(buffer), at(nullptr), 8), ZCOPY_ERROR_NULL_POINTER, "null");
  EXPECT_FAILS(copy(workspace, at(host.data()), at(array.data()), 8), ZCOPY_ERROR_OVERLAP,
               "the device's now");
  {
    const auto open = buffer.read<char>();
    EXPECT_FAILS(copy(workspace, at(buffer), at(host.data()), 8), ZCOPY_ERROR_MAPPED, "unmap");
  }
  EXPECT_EQ(words(buffer.read<uint32_t>()), ramp(256, 0));
}

TEST_F(Runtime, CopyBetweenContexts) {
  const Workspace other;
  const Buffer near = make_buffer(workspace, ZCOPY_ROUTE_DEVICE, pattern(1024, 1));
  const Buffer far = make_buffer(other, ZCOPY_ROUTE_DEVICE, pattern(1024, 2));
  bump(queue(), near, 1);
  copy(workspace, at(far), at(near), 1024);
  EXPECT_EQ(contents(far), bumped(pattern(1024, 1), 1));
}

}  // namespace
}  // namespace zcopy::test::runtime_test
