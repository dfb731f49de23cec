// CUDA's memory, by opaque descriptor. Under the test layer libcuda is a stand-in; with no layer
// these tests need an NVIDIA GPU.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "support/fixture.hpp"

namespace zcopy::test::cuda_test {
namespace {

constexpr size_t kCount = 150528;

class Cuda : public OnQueue {
 protected:
  void SetUp() override {
    library = dlopen(layer() != nullptr ? ZCOPY_FAKE_CUDA : "libcuda.so.1", RTLD_NOW);
    ASSERT_NE(library, nullptr);
    if (layer() != nullptr) layer()->personality = "cuda-importer";
    WorkspaceOptions options;
    options.quirks = "+cuda-host-memory";
    workspace = Workspace::adopt(queue(), options);
  }
  void TearDown() override {
    queue.finish();
    if (layer() != nullptr) layer()->personality = "";
  }

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    ASSERT_EQ(reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...), 0)
        << name;
  }

  void* library = nullptr;
};

auto open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

TEST_F(Cuda, BlocksAreMirroredUntilTuningFindsThemFasterInPlace) {
  static double now = 0;
  const Array x(kCount, 1);
  const Array y(kCount);
  Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  EXPECT_EQ(io.placement("x").placement, ZCOPY_MIRRORED);
  EXPECT_THAT(io.placement("x").reason, HasSubstr("across the bus"));

  TuneOptions options;
  options.clock = [](void* /*data*/) { return now; };
  // By placement, as for a convolution.
  const std::map<zcopy_placement, double> input_time{
      {ZCOPY_IN_PLACE, 300000}, {ZCOPY_MIRRORED, 5000}, {ZCOPY_STAGED, 15000}};
  const std::map<zcopy_placement, double> output_time{
      {ZCOPY_IN_PLACE, 3000}, {ZCOPY_MIRRORED, 5000}, {ZCOPY_STAGED, 15000}};
  const auto step = [&](const zcopy::Run& run) {
    add(run["x"], run["y"], kCount, 1);
    now += input_time.at(io.placement("x").placement) + output_time.at(io.placement("y").placement);
  };
  EXPECT_EQ(io.tune(step, options).placements,
            (Placements{{"x", ZCOPY_MIRRORED}, {"y", ZCOPY_IN_PLACE}}));
  run_add(io, kCount, 2);
  EXPECT_TRUE(words(y) == ramp(kCount, 3));
}

TEST_F(Cuda, FreedBlockServesTheNextAllocation) {
  const auto allocate = [](size_t bytes) {
    return static_cast<uint32_t*>(detail::result_of<void*>(zcopy_host_allocate, bytes));
  };
  uint32_t* first = allocate(4 * kCount);
  first[kCount / 2] = 12345;
  zcopy_host_free(first);
  uint32_t* second = allocate(4 * kCount - 4);
  EXPECT_EQ(second[kCount / 2], 12345U);
  zcopy_host_free(second);
}

TEST_F(Cuda, BlocksThatAreToBeInPlaceAreImportedOnce) {
  const Array x(kCount);
  const std::array y{Array(kCount), Array(kCount)};
  Io io(workspace);
  std::array<cl::Buffer, 2> first;
  for (uint32_t step = 0; step < 8; ++step) {
    x.fill(step);
    io.set_input("x", x);
    io.set_output("y", y[step % 2]);
    if (step == 0) io.set_placements({{"x", ZCOPY_IN_PLACE}, {"y", ZCOPY_IN_PLACE}});
    io.run([&](const auto& run) {
      if (step < 2) first[step] = cl::Buffer(run["y"], true);
      EXPECT_EQ(run["y"], first[step % 2]());
      add(run["x"], run["y"], kCount, 1);
    });
    EXPECT_TRUE(words(y[step % 2]) == ramp(kCount, step + 1));
  }
  EXPECT_EQ(io.placement("y").placement, ZCOPY_IN_PLACE);
  EXPECT_EQ(workspace.counters().bytes_uploaded + workspace.counters().bytes_downloaded, 0U);
}

TEST_F(Cuda, WrappedBlockMapsAtItsOwnAddressAndIsWrittenBack) {
  const Array array(kCount, 1);
  Buffer buffer =
      Buffer::wrap(workspace, array, ZCOPY_READ_WRITE, BufferOptions(ZCOPY_USE_STREAMED));
  ASSERT_EQ(buffer.route(), ZCOPY_ROUTE_CUDA_HOST);
  add(buffer.mem(), buffer.mem(), kCount, 1);
  EXPECT_TRUE(words(buffer.read<uint32_t>()) == ramp(kCount, 2));
  {
    const auto map = buffer.overwrite<uint32_t>();
    EXPECT_EQ(map.data(), array.data());
    std::ranges::copy(ramp(kCount, 7), map.begin());
  }
  add(buffer.mem(), buffer.mem(), kCount, 1);
  buffer.release();
  EXPECT_TRUE(words(array) == ramp(kCount, 8));
}

TEST_F(Cuda, ReadOnlyWrapDoesNotWaitForTheQueue) {
  const Array array(kCount);
  Gate gate(queue());
  std::optional<Buffer> buffer;
  auto wrapping = std::async(std::launch::async, [&] {
    buffer = Buffer::wrap(workspace, array, ZCOPY_READ, BufferOptions(ZCOPY_USE_STREAMED));
  });
  EXPECT_TRUE(ends(wrapping));
  gate.open();
}

TEST_F(Cuda, OtherMemoryTakesAnotherRoute) {
  const Array large(kCount, 1);
  const Array small(1024, 1);
  const auto route = [&](std::span<uint32_t> part, zcopy_use use) {
    return Buffer::wrap(workspace, part, ZCOPY_READ, BufferOptions(use)).route();
  };
  EXPECT_EQ(route(large.part(0, 1024), ZCOPY_USE_STREAMED), ZCOPY_ROUTE_CUDA_HOST);
  EXPECT_NE(route(large.part(0, 1024), ZCOPY_USE_GENERAL), ZCOPY_ROUTE_CUDA_HOST);
  EXPECT_NE(route(large.part(0, 1024), ZCOPY_USE_REUSED), ZCOPY_ROUTE_CUDA_HOST);
  EXPECT_NE(route(large.part(1024, 1024), ZCOPY_USE_STREAMED), ZCOPY_ROUTE_CUDA_HOST);
  EXPECT_NE(route(small.part(0, 1024), ZCOPY_USE_STREAMED), ZCOPY_ROUTE_CUDA_HOST);
}

TEST_F(Cuda, ParentAndForkedChildEachHaveTheirOwnBlock) {
  std::optional<Array> x(std::in_place, kCount, 1);
  const Array y(kCount);
  Io io(workspace);
  io.set_input("x", *x);
  io.set_output("y", y);
  run_add(io, kCount, 1);
  std::array<int, 2> parent_has_written{};
  ASSERT_EQ(pipe(parent_has_written.data()), 0);

  const pid_t child = fork();
  if (child == 0) {
    char signal = 0;
    const bool has_old_bytes =
        read(parent_has_written[0], &signal, 1) == 1 && words(*x) == ramp(kCount, 1);
    x->fill(900);
    x.reset();
    _exit(has_old_bytes ? 0 : 1);
  }
  x->fill(50);
  ASSERT_EQ(write(parent_has_written[1], "", 1), 1);
  int status = -1;
  waitpid(child, &status, 0);
  for (const int end : parent_has_written) close(end);

  EXPECT_EQ(status, 0) << "the child saw its parent's later writes";
  EXPECT_TRUE(words(*x) == ramp(kCount, 50));
  run_add(io, kCount, 1);
  EXPECT_TRUE(words(y) == ramp(kCount, 51));
}

TEST_F(Cuda, FreedBlocksLeaveNoDescriptorOpen) {
  Io io(workspace);
  const auto use_a_block = [&] {
    const Array array(kCount);
    io.set_inout("x", array);
    io.set_placements({{"x", ZCOPY_IN_PLACE}});
    io.run([&](const auto& run) { add(run["x"], run["x"], kCount, 1); });
    io.unbind("x");
  };
  use_a_block();
  const auto before = open_descriptors();
  for (int i = 0; i < 40; ++i) use_a_block();
  EXPECT_LT(open_descriptors(), before + 10);
}

TEST_F(Cuda, DeviceMemoryIsSharedByOpaqueDescriptor) {
  constexpr size_t kBytes = 2 << 20;
  constexpr uint64_t kNone = 0;
  // A pinned allocation, exportable as a descriptor, on device 0.
  const std::array<int, 8> properties{1, 1, 1, 0};
  uint64_t handle = 0;
  zcopy_external_memory memory = ZCOPY_EXTERNAL_MEMORY_INIT;
  call("cuInit", 0U);
  call("cuMemCreate", &handle, kBytes, properties.data(), kNone);
  call("cuMemExportToShareableHandle", &memory.fd, handle, 1, kNone);
  memory.kind = ZCOPY_EXTERNAL_OPAQUE_FD;
  memory.bytes = 4 * kCount;
  const Buffer written = Buffer::import(workspace, memory, ZCOPY_READ_WRITE);
  const Buffer read = Buffer::import(workspace, memory, ZCOPY_READ);
  close(memory.fd);
  EXPECT_EQ(read.placement(), ZCOPY_DEVICE_ONLY);

  // The two imports have nothing in common but CUDA's memory.
  const Array x(kCount);
  const Array y(kCount);
  Io producer(workspace);
  Io consumer(workspace);
  producer.set_input("x", x);
  producer.set_output("y", written);
  consumer.set_input("x", read);
  consumer.set_output("y", y);
  for (const uint32_t first : {5U, 50U}) {
    x.fill(first);
    run_add(producer, kCount, 1);
    run_add(consumer, kCount, 1);
    EXPECT_TRUE(words(y) == ramp(kCount, first + 2));
  }
  call("cuMemRelease", handle);
}

TEST_F(Cuda, OpaqueDescriptorWithoutTheExtensionIsRefused) {
  if (layer() == nullptr) GTEST_SKIP() << "the GPU has the extension";
  zcopy_external_memory memory{sizeof memory, ZCOPY_EXTERNAL_OPAQUE_FD, 2, nullptr, 64, 0};
  EXPECT_FAILS(Buffer::import(shared_workspace(), memory, ZCOPY_READ), ZCOPY_ERROR_UNSUPPORTED,
               "khr-opaque-fd");
}

}  // namespace
}  // namespace zcopy::test::cuda_test
