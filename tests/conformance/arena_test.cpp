// What a runtime needs that keeps all its tensors in a few large buffers.
#include "support/planes.hpp"

#ifndef _WIN32
#include <sys/mman.h>
#endif

namespace zcopy::test::arena_test {
namespace {

constexpr size_t kBytes = 16384;

using Arenas = OnQueue;

Bytes slice(const Bytes& bytes, size_t offset, size_t count) {
  return {&bytes[offset], &bytes[offset] + count};
}

// Through a command, so that these are the device's bytes.
Bytes on_device(const Workspace& workspace, const Buffer& buffer) {
  const Buffer target = Buffer::allocate(workspace, buffer.size());
  transfer(target, buffer);
  return contents(target);
}

TEST_F(Arenas, OnlyTheRangesMove) {
  const Bytes first = pattern(kBytes, 1);
  HostVector<uint8_t> host(first.begin(), first.end());
  const Buffer arena = Buffer::wrap(workspace, host, ZCOPY_READ_WRITE);
  if (arena.route() == ZCOPY_ROUTE_ARM_IMPORT) GTEST_SKIP() << kImportsTakeNoCommands;
  Io io(workspace);
  io.set_range("in", ZCOPY_READ, arena, 9001, 100);
  io.set_range("out", ZCOPY_OVERWRITE, arena, 3003, 100);
  for (const unsigned seed : {2, 3}) {
    std::ranges::copy(pattern(100, seed), &host[9001]);
    const zcopy_counters before = workspace.counters();
    io.run([&](auto& run) {
      EXPECT_EQ(run["out"], arena.mem());
      EXPECT_EQ(zcopy_buffer_size(run.buffer("in")), 9101U);
      copy(workspace, at(arena, 3003), at(arena, 9001), 100);
    });
    const zcopy_counters after = workspace.counters();
    const uint64_t moved = arena.placement() == ZCOPY_IN_PLACE ? 0 : 100;
    EXPECT_EQ(after.bytes_uploaded - before.bytes_uploaded, moved);
    EXPECT_EQ(after.bytes_downloaded - before.bytes_downloaded, moved);

    Bytes expected = first;
    for (const size_t offset : {3003, 9001})
      std::ranges::copy(pattern(100, seed), &expected[offset]);
    EXPECT_EQ(Bytes(host.begin(), host.end()), expected);
  }
}

TEST_F(Arenas, RangeMustLieInside) {
  const Buffer arena = Buffer::allocate(workspace, kBytes);
  Io io(workspace);
  EXPECT_FAILS(io.set_range("x", ZCOPY_READ, arena, kBytes - 1, 2), ZCOPY_ERROR_OUT_OF_RANGE,
               "outside");
  EXPECT_FAILS(io.set_range("x", ZCOPY_READ, arena, SIZE_MAX, 2), ZCOPY_ERROR_OUT_OF_RANGE,
               "outside");
  EXPECT_FAILS(io.set_range("x", ZCOPY_WRITE, arena, 0, 2), ZCOPY_ERROR_INVALID_ARGUMENT,
               "not a direction");
  EXPECT_EQ(arena.ownership().is_bound, 0);
}

TEST_F(Arenas, ReadOnlyWindowsOverlap) {
  const Bytes first = pattern(kBytes, 1);
  HostVector<uint8_t> host(first.begin(), first.end());
  Buffer low = Buffer::wrap(workspace, host.data(), 12288, ZCOPY_READ);
  const Buffer high = Buffer::wrap(workspace, &host[4096], 12288, ZCOPY_READ);
  EXPECT_EQ(high.placement(), ZCOPY_STAGED);
  EXPECT_EQ(on_device(workspace, low), slice(first, 0, 12288));
  EXPECT_FAILS(Buffer::wrap(workspace, &host[12288], 4096, ZCOPY_READ_WRITE), ZCOPY_ERROR_OVERLAP,
               "already a buffer");
  low.release();
  EXPECT_EQ(on_device(workspace, high), slice(first, 4096, 12288));
}

#ifndef _WIN32
TEST_F(Arenas, WindowsOfOneMappingArePlacedAlike) {
  const size_t page = page_bytes();
  const Bytes first = pattern(4 * page, 1);
  const int file = open_for_reading(temporary_file(first));
  auto* host = static_cast<uint8_t*>(mmap(nullptr, 4 * page, PROT_READ, MAP_SHARED, file, 0));
  close_descriptor(file);
  // Emulators and some sandboxes cannot map pages again.
  void* again = mremap(host, 0, page, MREMAP_MAYMOVE);
  const bool can_map_again = again != MAP_FAILED;
  if (can_map_again) munmap(again, page);
  {
    const Buffer low = Buffer::wrap(workspace, host, 3 * page, ZCOPY_READ);
    const Buffer high = Buffer::wrap(workspace, host + page, 3 * page, ZCOPY_READ);
    const bool in_place = low.placement() == ZCOPY_IN_PLACE && can_map_again;
    EXPECT_EQ(high.placement(), in_place ? ZCOPY_IN_PLACE : ZCOPY_STAGED)
        << high.placement_reason();
    EXPECT_EQ(Buffer::wrap(workspace, host + page, 3 * page, ZCOPY_READ).mem(), high.mem());
    EXPECT_EQ(high.host_pointer(), host + page);
    EXPECT_EQ(high.read<uint8_t>(5).data(), host + page + 5);
    EXPECT_EQ(on_device(workspace, low), slice(first, 0, 3 * page));
    EXPECT_EQ(on_device(workspace, high), slice(first, page, 3 * page));
  }
  munmap(host, 4 * page);
}
#endif

TEST_F(Arenas, FixedAddressLastsAcrossUsesAndMoves) {
  const Workspace other;
  for (const zcopy_use use :
       {ZCOPY_USE_GENERAL, ZCOPY_USE_REUSED, ZCOPY_USE_STREAMED, ZCOPY_USE_INTERMEDIATE}) {
    BufferOptions options(use);
    options.fixed_address = 1;
    Buffer arena = Buffer::allocate(workspace, kBytes, ZCOPY_READ_WRITE, options);
    void* address = arena.host_pointer();
    ASSERT_NE(address, nullptr);
    std::ranges::copy(pattern(kBytes, 1), arena.overwrite<uint8_t>().begin());
    bump(queue(), arena, 1);
    move_to(other, arena);
    EXPECT_EQ(arena.host_pointer(), address);
    EXPECT_EQ(arena.read<uint8_t>().data(), address);
    EXPECT_EQ(on_device(other, arena), bumped(pattern(kBytes, 1), 1));
  }
  BufferOptions options(ZCOPY_ROUTE_DEVICE);
  options.fixed_address = 1;
  EXPECT_FAILS(Buffer::allocate(workspace, kBytes, ZCOPY_READ_WRITE, options),
               ZCOPY_ERROR_UNSUPPORTED, "cannot serve");
}

TEST_F(Arenas, KindOfMemoryIsPlacedAsForetold) {
  const size_t bytes = 4 * page_bytes();
  const auto foretold = [&](zcopy_memory_kind kind, zcopy_access access) {
    return query_placement(workspace, kind, access).placement;
  };
  HostVector<uint8_t> host(bytes);
  EXPECT_EQ(foretold(ZCOPY_MEMORY_ORDINARY, ZCOPY_READ_WRITE),
            Buffer::wrap(workspace, host, ZCOPY_READ_WRITE).placement());
  EXPECT_EQ(foretold(ZCOPY_MEMORY_ALLOCATED, ZCOPY_READ_WRITE),
            Buffer::allocate(workspace, bytes).placement());
  EXPECT_EQ(foretold(ZCOPY_MEMORY_FILE, ZCOPY_READ),
            Buffer::open_file(workspace, temporary_file(pattern(bytes, 1)).c_str()).placement());
#ifndef _WIN32
  void* shared = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  EXPECT_EQ(foretold(ZCOPY_MEMORY_SHARED, ZCOPY_READ_WRITE),
            Buffer::wrap(workspace, shared, bytes, ZCOPY_READ_WRITE).placement());
  munmap(shared, bytes);
#endif
  EXPECT_FAILS(foretold(static_cast<zcopy_memory_kind>(9), ZCOPY_READ),
               ZCOPY_ERROR_INVALID_ARGUMENT, "not a kind of memory");
}

TEST_F(Arenas, CopyMustNotWriteARangeThatIsOnlyAnInput) {
  const Buffer arena = Buffer::allocate(workspace, kBytes);
  const Bytes source = pattern(100, 1);
  Io io(workspace);
  io.set_range("in", ZCOPY_READ, arena, 1000, 1000);
  io.set_range("out", ZCOPY_OVERWRITE, arena, 1500, 100);
  io.run([&](auto&) {
    for (const size_t offset : {901, 1499, 1501, 1999})
      EXPECT_FAILS(copy(workspace, at(arena, offset), at(source.data()), 100), ZCOPY_ERROR_IN_RUN,
                   "only as an input");
    for (const size_t offset : {900, 1500, 2000})
      copy(workspace, at(arena, offset), at(source.data()), 100);
  });
  EXPECT_EQ(contents(arena.view(1500, 100)), source);
}

TEST_F(Arenas, CopyMustNotWriteAnInputBetweenTheRowsOfAnOutput) {
  if (!has_images()) GTEST_SKIP() << "the device has no images";
  const Buffer arena = Buffer::allocate(workspace, kBytes);
  if (arena.route() == ZCOPY_ROUTE_ARM_IMPORT) GTEST_SKIP() << kImportsTakeNoCommands;
  const zcopy_image_layout layout{sizeof layout, {CL_RGBA, CL_UNSIGNED_INT8}, 8, 3, 256, 0};
  const Buffer left = arena.view_image(4, layout);
  const Buffer right = arena.view_image(68, layout);
  const Bytes source = pattern(32, 1);
  Io io(workspace);
  io.set_output("left", left);
  io.set_input("right", right);
  io.run([&](auto&) {
    EXPECT_FAILS(copy(workspace, at(right, 256), at(source.data()), 32), ZCOPY_ERROR_IN_RUN,
                 "only as an input");
    copy(workspace, at(left, 256), at(source.data()), 32);
  });
  EXPECT_EQ(contents(arena.view(260, 32)), source);
}

TEST_F(Arenas, RunReadsAcrossTwoAdjacentInputsOfAnother) {
  HostVector<uint8_t> host(kBytes);
  const Buffer arena = Buffer::wrap(workspace, host, ZCOPY_READ);
  Io halves(workspace);
  halves.set_range("low", ZCOPY_READ, arena, 0, 512);
  halves.set_range("high", ZCOPY_READ, arena, 512, 512);
  const Bytes fresh = pattern(1024, 3);
  std::ranges::copy(fresh, host.begin());
  const Buffer seen = Buffer::allocate(workspace, 1024);
  halves.run([&](auto&) {
    Io whole(workspace);
    whole.set_range("in", ZCOPY_READ, arena, 0, 1025);
    EXPECT_FAILS(whole.begin(), ZCOPY_ERROR_IN_RUN, "the same bytes");
    whole.set_range("in", ZCOPY_READ, arena, 0, 1024);
    whole.run([&](auto& run) { add(run["in"], seen.mem(), 256, 0); });
  });
  EXPECT_EQ(contents(seen), fresh);
}

TEST_F(Arenas, WindowIsRefusedOverAWriteMap) {
  HostVector<uint8_t> host(kBytes);
  const Buffer whole = Buffer::wrap(workspace, host, ZCOPY_READ);
  EXPECT_EQ(query_placement(workspace, &host[4096], 4096, ZCOPY_READ).placement, ZCOPY_STAGED);
  const auto map = whole.map<uint8_t>(ZCOPY_READ_WRITE, 0, 8192);
  EXPECT_FAILS(Buffer::wrap(workspace, &host[4096], 4096, ZCOPY_READ), ZCOPY_ERROR_OVERLAP,
               "mapped for writing");
  EXPECT_EQ(Buffer::wrap(workspace, &host[8192], 4096, ZCOPY_READ).size(), 4096U);
}

TEST_F(Arenas, WindowMovesWhileAPointerHasItsAddresses) {
  const Bytes first = pattern(kBytes, 1);
  HostVector<uint8_t> host(first.begin(), first.end());
  Buffer whole = Buffer::wrap(workspace, host, ZCOPY_READ);
  Buffer window = Buffer::wrap(workspace, &host[4096], 8192, ZCOPY_READ);
  whole.release();
  Io io(workspace);
  io.set_input("x", host.data(), 8192);
  io.run([](auto&) {});
  const Workspace other;
  move_to(other, window);
  EXPECT_EQ(on_device(other, window), slice(first, 4096, 8192));
}

// On NVIDIA the window pins some of the image's rows and not others.
class ImageOutOfAWindow : public OnQueue {
 protected:
  // `before_run` is called once the image is bound.
  void expect_run_sees_last_row(const std::function<void()>& before_run = [] {}) {
    const zcopy_image_layout layout{sizeof layout, {CL_RGBA, CL_UNSIGNED_INT8}, 8, 3, 256, 0};
    const Buffer image = Buffer::wrap_image(workspace, &host[1024], layout, ZCOPY_READ);
    Io io(workspace);
    io.set_input("image", image);
    const Bytes last_row = pattern(32, 7);
    std::ranges::copy(last_row, &host[1024 + 2 * 256]);
    Bytes seen(last_row.size());
    before_run();
    io.run([&](auto& run) {
      queue.enqueueReadImage(cl::Image2D(run["image"], true), CL_TRUE, {0, 2, 0}, {8, 1, 1}, 0, 0,
                             seen.data());
    });
    EXPECT_EQ(seen, last_row);
  }

  HostVector<uint8_t> host = HostVector<uint8_t>(kBytes);
  const Buffer window = Buffer::wrap(workspace, host.data(), 1404, ZCOPY_READ);
};

TEST_F(ImageOutOfAWindow, ArrivesAfterTheWindowWasUsed) {
  if (!has_images()) GTEST_SKIP() << "the device has no images";
  on_device(workspace, window);
  expect_run_sees_last_row();
}

// NVIDIA accepts a command on such rows if it is held back, and fails it as it starts.
TEST_F(ImageOutOfAWindow, ArrivesAfterBeingHeldBack) {
  if (!has_images()) GTEST_SKIP() << "the device has no images";
  std::optional<Gate> gate;
  expect_run_sees_last_row([&] {
    gate.emplace(queue());
    gate->open_when_idle();
  });
}

TEST_F(Arenas, WindowOpensOverSomeRowsOfACopyInFlight) {
  const Bytes first = pattern(kBytes, 1);
  HostVector<uint8_t> host(first.begin(), first.end());
  const Buffer target = Buffer::allocate(workspace, 64);
  Gate gate(queue());
  const Event copied = copy_async(workspace, at(target, 0, 32), at(&host[1024], 512), 32, 2);
  gate.open_when_idle();
  const Buffer window = Buffer::wrap(workspace, host.data(), 1404, ZCOPY_READ);
  copied.wait();
  const Bytes seen = contents(target);
  EXPECT_EQ(slice(seen, 0, 32), slice(first, 1024, 32));
  EXPECT_EQ(slice(seen, 32, 32), slice(first, 1536, 32));
  EXPECT_EQ(on_device(workspace, window), slice(first, 0, 1404));
}

}  // namespace
}  // namespace zcopy::test::arena_test
