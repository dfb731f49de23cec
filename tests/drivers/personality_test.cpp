// The routes and placements that each imitated GPU driver must get, and its own traps.
#include <sys/mman.h>
#include <unistd.h>

#include "support/routes.hpp"

namespace zcopy::test::personality_test {
namespace {

constexpr size_t kCount = 2048;
constexpr size_t kBytes = 4 * kCount;

class Personalities : public OnQueue {
 protected:
  void imitate(const char* name) {
    layer()->personality = name;
    workspace = Workspace::adopt(queue());
  }
  void TearDown() override {
    queue.finish();
    layer()->personality = "";
  }

  // "route placement", after a check of the bytes, which start as ramp(count, 1).
  std::string outcome(const Buffer& buffer) const {
    const size_t count = buffer.size() / 4;
    const Buffer out = Buffer::allocate(workspace, 4 * count);
    add(buffer.mem(), out.mem(), count, 1);
    EXPECT_EQ(words(out.read<uint32_t>()), ramp(count, 2));
    return std::string(zcopy_route_name(buffer.route())) + " " +
           zcopy_placement_name(buffer.placement());
  }

  std::string wrapped(void* host, size_t bytes) const {
    const zcopy_placement predicted = query_placement(workspace, host, bytes, ZCOPY_READ).placement;
    const Buffer buffer = Buffer::wrap(workspace, host, bytes, ZCOPY_READ);
    EXPECT_EQ(buffer.placement(), predicted);
    return outcome(buffer);
  }

  std::string allocated(zcopy_use use) const {
    const Buffer buffer =
        Buffer::allocate(workspace, kBytes + 4, ZCOPY_READ_WRITE, BufferOptions(use));
    std::ranges::copy(ramp(kCount + 1, 1), buffer.overwrite<uint32_t>().begin());
    return outcome(buffer);
  }

  std::map<std::string, std::string> outcomes() const {
    const Array array(2 * kCount, 1);
    const auto* first = reinterpret_cast<const uint8_t*>(array.data());
    const Bytes bytes(first, first + array.bytes());
    const MemoryFile dma_buf(bytes);
    void* shared = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    std::memcpy(shared, first, kBytes);
    std::map<std::string, std::string> found;
    found["pages"] = wrapped(array.data(), kBytes);
    found["offset 128"] = wrapped(Array(kCount, 1, 128).data(), kBytes);
    found["odd size"] = wrapped(array.data(), kBytes + 4);
    found["odd size, zcopy's padding"] = wrapped(Array(kCount + 1, 1).data(), kBytes + 4);
    found["shared"] = wrapped(shared, kBytes);
    found["file"] = outcome(Buffer::open_file(workspace, temporary_file(bytes).c_str()));
    found["dma-buf"] = outcome(Buffer::import(workspace, dma_buf.external(kBytes), ZCOPY_READ));
    found["new"] = allocated(ZCOPY_USE_GENERAL);
    found["new, reused"] = allocated(ZCOPY_USE_REUSED);
    munmap(shared, kBytes);
    return found;
  }
};

TEST_F(Personalities, EachKindOfMemoryTakesItsRoute) {
  const std::string wraps = "use-host-ptr in place";
  const std::string mirrored = "use-host-ptr mirrored";
  const std::string staged = "staged staged";
  const std::string arm = "arm-import in place";
  const std::string khr = "khr-dma-buf in place";
  const std::string qcom = "qcom-host-ptr in place";
  const std::string allocs = "alloc-host-ptr in place";
  const std::string device = "device device only";
  const std::array drivers{"mali",         "adreno",   "intel-integrated", "amd-integrated",
                           "amd-discrete", "radeonsi", "freedreno",        "pocl-cuda"};
  // clang-format off
  const std::map<std::string, std::array<std::string, drivers.size()>> table{
      {"pages",                     {arm,      mirrored, wraps,    wraps,  staged, wraps,    mirrored, mirrored}},
      {"offset 128",                {arm,      mirrored, wraps,    wraps,  staged, mirrored, mirrored, mirrored}},
      {"odd size",                  {mirrored, mirrored, mirrored, wraps,  staged, wraps,    mirrored, mirrored}},
      {"odd size, zcopy's padding", {arm,      mirrored, wraps,    wraps,  staged, wraps,    mirrored, mirrored}},
      {"shared",                    {arm,      mirrored, wraps,    wraps,  staged, staged,   mirrored, mirrored}},
      {"file",                      {mirrored, mirrored, staged,   staged, staged, staged,   mirrored, mirrored}},
      {"dma-buf",                   {arm,      qcom,     khr,      wraps,  staged, staged,   mirrored, mirrored}},
      {"new",                       {allocs,   allocs,   wraps,    wraps,  staged, wraps,    mirrored, allocs}},
      {"new, reused",               {allocs,   allocs,   wraps,    wraps,  device, wraps,    device,   allocs}}};
  // clang-format on
  for (size_t i = 0; i < drivers.size(); ++i) {
    imitate(drivers[i]);
    for (const auto& [kind, found] : outcomes())
      EXPECT_EQ(found, table.at(kind)[i]) << drivers[i] << ", " << kind;
  }
}

TEST_F(Personalities, DiscreteGpuWorksAcrossTheBusOnlyIfAsked) {
  imitate("amd-discrete");
  const Array array(kCount, 1);
  BufferOptions insisting;
  insisting.require_in_place = 1;
  const auto placements = [&](const BufferOptions& options) {
    zcopy_image_layout layout = ZCOPY_IMAGE_LAYOUT_INIT;
    layout.format = {CL_RGBA, CL_UNSIGNED_INT8};
    layout.width = 64;
    layout.height = kCount / 64;
    std::vector<zcopy_placement> found;
    found.push_back(Buffer::wrap(workspace, array, ZCOPY_READ, options).placement());
    found.push_back(
        Buffer::wrap_image(workspace, array.data(), layout, ZCOPY_READ, options).placement());
    found.push_back(Buffer::allocate(workspace, kBytes, ZCOPY_READ_WRITE, options).placement());
    return found;
  };
  using ::testing::Each;
  EXPECT_THAT(placements({}), Each(ZCOPY_STAGED));
  EXPECT_THAT(placements(BufferOptions(ZCOPY_USE_REUSED)), Each(::testing::Ne(ZCOPY_IN_PLACE)));
  EXPECT_THAT(placements(BufferOptions(ZCOPY_USE_STREAMED)), Each(ZCOPY_IN_PLACE));
  EXPECT_THAT(placements(insisting), Each(ZCOPY_IN_PLACE));

  Io io(workspace);
  io.set_input("x", array);
  EXPECT_EQ(io.placement("x").placement, ZCOPY_STAGED);
  EXPECT_THAT(io.placement("x").reason, HasSubstr("zcopy_io_tune"));
  io.set_placements({{"x", ZCOPY_IN_PLACE}});
  EXPECT_EQ(io.placement("x").placement, ZCOPY_IN_PLACE);
}

TEST_F(Personalities, PipelineWorksAcrossTheBusIfThatIsRequired) {
  imitate("amd-discrete");
  WorkspaceOptions options;
  options.require_in_place = 1;
  const Workspace insisting = Workspace::adopt(queue(), options);
  const Array in(kCount, 1);
  const Array out(kCount, 500);
  Pipeline(insisting).run({input(in.data()), output(out.data())}, kCount,
                          [&](const zcopy_chunk& chunk) {
                            test::add(chunk.queue, chunk.mems[0], chunk.mems[1], chunk.items, 1);
                          });
  EXPECT_EQ(words(out), ramp(kCount, 2));
}

TEST_F(Personalities, TheSizeIsNamedWhereItIsTheReason) {
  const Array array(kCount);
  for (const char* driver : {"mali", "intel-integrated"}) {
    imitate(driver);
    EXPECT_THAT(Buffer::wrap(workspace, array.part(0, 1001), ZCOPY_READ).placement_reason(),
                ::testing::AllOf(HasSubstr("size"), HasSubstr("multiple of 64")));
  }
}

TEST_F(Personalities, NewerIntelGpuHasAFileInPlace) {
  imitate("intel-xe2");
  const Words content = ramp(kCount, 1);
  const auto* first = reinterpret_cast<const uint8_t*>(content.data());
  const std::string path = temporary_file(Bytes(first, first + kBytes));
  EXPECT_EQ(outcome(Buffer::open_file(workspace, path.c_str())), "use-host-ptr in place");
}

TEST_F(Personalities, IntelMapsNeighboursInAnyOrder) {
  imitate("intel-integrated");
  for (const size_t offset : {0, 16}) {
    const Array array(kCount, 0, offset);
    const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
    const std::array halves{buffer.view(kBytes / 2, kBytes / 2), buffer.view(0, kBytes / 2)};
    {
      std::array maps{halves[0].overwrite<uint32_t>(), halves[1].overwrite<uint32_t>()};
      std::ranges::copy(ramp(kCount / 2, 1 + kCount / 2), maps[0].begin());
      std::ranges::copy(ramp(kCount / 2, 1), maps[1].begin());
    }
    outcome(buffer);
  }
}

TEST_F(Personalities, IntelReleaseWithACallbackReturnsAtOnce) {
  imitate("intel-integrated");
  const Array array(kCount);
  ReleaseSignal signal;
  Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ, signal.options());
  const Buffer out = Buffer::allocate(workspace, kBytes);
  Gate gate(queue());
  add(buffer.mem(), out.mem(), kCount, 1);
  auto releasing = std::async(std::launch::async, [&] { buffer.release(); });
  EXPECT_TRUE(ends(releasing));
  gate.open();
  EXPECT_TRUE(signal.comes());
}

TEST_F(Personalities, IntelIsNeverGivenDescriptorZero) {
  imitate("intel-integrated");
  const MemoryFile file(pattern(kBytes, 1));
  const int input = dup(0);
  close(0);
  EXPECT_EQ(Buffer::import(workspace, file.external(kBytes), ZCOPY_READ).route(),
            ZCOPY_ROUTE_KHR_DMA_BUF);
  EXPECT_EQ(dup(input), 0);
  close(input);
}

TEST_F(Personalities, RusticlKeepsWritesThatFollowAReadMap) {
  imitate("radeonsi");
  const Array array(kCount, 0, 128);
  const Buffer buffer = Buffer::wrap(workspace, array, ZCOPY_READ_WRITE);
  auto reading = buffer.read<uint32_t>();
  Gate gate(queue());
  reading.unmap();
  gate.open_when_idle();
  std::ranges::copy(ramp(kCount, 1), buffer.overwrite<uint32_t>().begin());
  outcome(buffer);
}

}  // namespace
}  // namespace zcopy::test::personality_test
