// Placement is true, and only the bytes that must move do.
#include "support/fixture.hpp"

namespace zcopy::test::placement_test {
namespace {

constexpr size_t kCount = 4096;

// Bytes up and down since construction, as zcopy counts them and as the test layer does.
class Traffic {
 public:
  explicit Traffic(const Workspace& workspace, zcopy_placement placement = expected_placement())
      : workspace_(workspace), placement_(placement), start_(workspace.counters()) {
    if (layer() != nullptr) layer()->bytes_up = layer()->bytes_down = 0;
  }

  void expect(uint64_t up, uint64_t down, uint64_t waits) const {
    const zcopy_counters now = workspace_.counters();
    if (placement_ == ZCOPY_IN_PLACE) up = down = 0;
    EXPECT_EQ(now.bytes_uploaded - start_.bytes_uploaded, up);
    EXPECT_EQ(now.bytes_downloaded - start_.bytes_downloaded, down);
    EXPECT_EQ(now.bytes_copied - start_.bytes_copied, placement_ == ZCOPY_STAGED ? up + down : 0);
    EXPECT_EQ(now.waits - start_.waits, waits);
    if (layer() == nullptr || layer()->copies != Copies::kAll) return;
    EXPECT_EQ(layer()->bytes_up, up);
    EXPECT_EQ(layer()->bytes_down, down);
  }

 private:
  const Workspace& workspace_;
  zcopy_placement placement_;
  zcopy_counters start_;
};

using Placements = OnQueue;

TEST_F(Placements, SteadyRunMovesInputsUpAndOutputsDownWithOneWait) {
  const Array x(kCount);
  const Array y(kCount / 2);
  Io io(workspace);
  io.set_input("x", x);
  io.set_input("x again", x);
  io.set_output("y", y);
  run_add(io, y.size(), 1);
  const Traffic traffic(workspace);
  run_add(io, y.size(), 1);
  traffic.expect(x.bytes(), y.bytes(), 1);
}

TEST_F(Placements, OnlyUsedBytesOfBoundBuffersMove) {
  const Buffer in = Buffer::allocate(workspace, 4 * kCount);
  const Buffer out = Buffer::allocate(workspace, 4 * kCount);
  Io io(workspace);
  io.set_input("x", in, 400);
  io.set_output("y", out, 40);
  const Traffic traffic(workspace, is_imitated_gpu() ? in.placement() : expected_placement());
  run_add(io, 10, 1);
  traffic.expect(400, 40, 1);
}

TEST_F(Placements, MapsMoveBytesOnlyInTheDirectionNeeded) {
  const Array array(kCount);
  const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  add(buffer.mem(), buffer.mem(), kCount, 1);
  const Traffic overwriting(workspace);
  std::ranges::copy(ramp(kCount, 9), buffer.overwrite<uint32_t>().begin());
  overwriting.expect(array.bytes(), 0, 1);
  const Traffic patching(workspace);
  std::ranges::copy(ramp(4, 1), buffer.map<uint32_t>(ZCOPY_WRITE, 8, 4).begin());
  patching.expect(16, 16, 1);
  const Traffic reading(workspace);
  EXPECT_EQ(words(buffer.read<uint32_t>(7, 6)), (Words{16, 1, 2, 3, 4, 21}));
  reading.expect(0, 24, 1);
}

TEST_F(Placements, MemoryThatTheDeviceOnlyReadsIsNeverDownloaded) {
  const Array array(kCount);
  const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ);
  const Traffic traffic(workspace);
  buffer.map<uint32_t>(ZCOPY_READ_WRITE).unmap();
  traffic.expect(array.bytes(), 0, 1);
}

TEST_F(Placements, QueryWrapAndRequireInPlaceAgree) {
  const size_t base =
      cl::Device(workspace.device(), true).getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8;
  for (const size_t offset : {0U, 4U, 32U, 64U}) {
    for (const size_t count : {1024U, 1025U}) {
      for (const size_t alignment : {0U, 4U}) {
        const Array array(count, 0, offset);
        BufferOptions options;
        options.kernel_alignment = alignment;
        const bool misaligned = alignment == 0 && offset % base != 0;
        const Placement answer =
            query_placement(workspace, array.data(), array.bytes(), ZCOPY_READ, options);
        const Buffer wrapped = Buffer::wrap(workspace, array, ZCOPY_READ, options);
        EXPECT_EQ(wrapped.placement(), answer.placement);
        EXPECT_EQ(wrapped.placement_reason(), answer.reason);
        if (misaligned && expected_placement() == ZCOPY_IN_PLACE && !is_imitated_gpu()) {
          EXPECT_EQ(answer.placement, ZCOPY_STAGED);
          // Less than 16 would crash a float4.
          EXPECT_EQ(answer.reason.find("kernel_alignment") != std::string::npos, offset % 16 == 0);
        } else if (!is_imitated_gpu()) {
          EXPECT_EQ(answer.placement, expected_placement());
        }
        options.require_in_place = 1;
        EXPECT_EQ(status_of([&] { Buffer::wrap(workspace, array, ZCOPY_READ, options); }),
                  answer.placement == ZCOPY_IN_PLACE ? ZCOPY_OK : ZCOPY_ERROR_NOT_IN_PLACE);
      }
    }
  }
}

TEST_F(Placements, AllocationsStartOnThisSystemsPages) {
  if (const char* emulated = std::getenv("ZCOPY_TEST_PAGE_BYTES")) {
    ASSERT_EQ(page_bytes(), std::stoul(emulated));
  }
  const std::array blocks{HostVector<char>(1), HostVector<char>(1), HostVector<char>(5000)};
  for (const auto& block : blocks)
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block.data()) % page_bytes(), 0U);
}

TEST_F(Placements, WideKernelIsSafeOnMallocMemory) {
  const Array x(kCount, 0, 16);
  const Array y(kCount, 0, 16);
  Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  io.run([&](auto& run) {
    tools::launch(queue(), kernel_named("add_wide"), kCount / 8, run["x"], run["y"], 1U);
  });
  EXPECT_EQ(words(y), ramp(kCount, 1));
  EXPECT_NE(io.placement("x").placement, ZCOPY_IN_PLACE);
}

TEST_F(Placements, WorkspaceOptionsApplyToBindings) {
  const Array x(kCount);
  WorkspaceOptions options;
  options.force_staging = 1;
  Io staged(Workspace::adopt(queue(), options));
  staged.set_input("x", x);
  EXPECT_EQ(staged.placement("x").placement, ZCOPY_STAGED);
  options.require_in_place = 1;
  EXPECT_FAILS(Io(Workspace::adopt(queue(), options)).set_input("x", x), ZCOPY_ERROR_NOT_IN_PLACE,
               "forced");
}

}  // namespace
}  // namespace zcopy::test::placement_test
