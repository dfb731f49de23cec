// The costs of zcopy's own bookkeeping, each beside what it should be compared with.
#include <iomanip>
#include <iostream>
#include <random>

#include "bench/race.hpp"
#include "bench/rig.hpp"

namespace zcopy::bench {
namespace {

constexpr size_t kBlock = 128;
constexpr int kWrapsPerStep = 100;
constexpr int kLookUpsPerStep = 20000;

void print(const char* work, double time, const char* baseline, double baseline_time) {
  std::cout << std::fixed << std::setprecision(3) << work << ": " << time << " us; " << baseline
            << ": " << baseline_time << " us; ratio " << time / baseline_time << '\n';
}

// Microseconds for one wrap and release, and for one look-up, among that many live buffers.
std::pair<double, double> time_among(const Rig& rig, size_t live) {
  HostVector<char> arena(live * kBlock);
  const Workspace workspace = Workspace::adopt(rig.queue());
  std::vector<Buffer> wrapped;
  std::vector<void*> pointers(live / 2);
  for (size_t i = 0; i < live / 2; ++i) {
    wrapped.push_back(Buffer::wrap(workspace, &arena[2 * i * kBlock], kBlock, ZCOPY_READ));
    check(zcopy_pointer_allocate(workspace.get(), kBlock, nullptr, &pointers[i]));
  }
  std::mt19937 random(1);
  const auto wrap = [&] {
    for (int i = 0; i < kWrapsPerStep; ++i) {
      Buffer::wrap(workspace, &arena[(2 * (random() % (live / 2)) + 1) * kBlock], kBlock,
                   ZCOPY_READ);
    }
  };
  const auto look_up = [&] {
    zcopy_buffer* found = nullptr;
    for (int i = 0; i < kLookUpsPerStep; ++i) {
      check(zcopy_pointer_lookup(workspace.get(), pointers[random() % pointers.size()], &found,
                                 nullptr));
    }
  };
  const std::vector<Timing> times = race({wrap, look_up}, 0.3);
  return {times[0].median_us / kWrapsPerStep, times[1].median_us / kLookUpsPerStep};
}

void scaling(const Rig& rig) {
  const auto few = time_among(rig, 1000);
  const auto many = time_among(rig, 10000);
  print("wrap among 10,000 buffers", many.first, "among 1,000", few.first);
  print("look-up among 10,000 buffers", many.second, "among 1,000", few.second);
}

void pooling(const Rig& rig) {
  constexpr size_t kBytes = size_t{1} << 20;
  const Stream stream(rig.workspace);
  const Pool pool(rig.workspace);
  const auto pooled = [&] { stream.free_buffer(pool.allocate(stream, kBytes)); };
  const auto raw = [&] {
    const cl::Buffer buffer(rig.context, CL_MEM_READ_WRITE, kBytes);
    rig.add_one(buffer(), buffer(), 1);
    rig.queue.finish();
  };
  const std::vector<Timing> times = race({pooled, raw}, 0.3);
  print("allocate and free 1 MiB from a warm pool", times[0].median_us,
        "create, use and release a raw buffer", times[1].median_us);
}

// One launch, with 32 small inputs and 32 small outputs handed over round it.
void many_names(const Rig& rig) {
  constexpr size_t kNames = 64;
  constexpr size_t kCount = 256;
  std::vector<HostVector<float>> arrays(2 * kNames, HostVector<float>(kCount, 1));
  std::vector<std::string> names;
  std::vector<cl::Buffer> buffers;
  std::vector<Buffer> streamed;
  Io io(rig.workspace);
  Io allocated(rig.workspace);
  for (size_t i = 0; i < kNames; ++i) {
    const char* name = names.emplace_back("tensor " + std::to_string(i)).c_str();
    i % 2 == 0 ? io.set_input(name, arrays[i]) : io.set_output(name, arrays[i]);
    const Buffer& own = streamed.emplace_back(
        Buffer::allocate(rig.workspace, kCount * sizeof(float), ZCOPY_READ_WRITE,
                         BufferOptions(ZCOPY_USE_STREAMED)));
    i % 2 == 0 ? allocated.set_input(name, own) : allocated.set_output(name, own);
    buffers.emplace_back(rig.context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR,
                         kCount * sizeof(float), arrays[kNames + i].data());
  }
  const auto run_once = [&](Io& bound) {
    bound.run([&](const Run& run) {
      std::array<cl_mem, kNames> mems{};
      for (size_t i = 0; i < kNames; ++i) mems[i] = run[names[i].c_str()];
      rig.add_one(mems[0], mems[1], kCount);
    });
  };
  const auto map_every_other = [&](size_t first, cl_map_flags flags) {
    for (size_t i = first; i < kNames; i += 2) {
      void* data =
          rig.queue.enqueueMapBuffer(buffers[i], CL_TRUE, flags, 0, kCount * sizeof(float));
      rig.queue.enqueueUnmapMemObject(buffers[i], data);
    }
  };
  const auto mapped = [&] {
    map_every_other(0, CL_MAP_WRITE_INVALIDATE_REGION);
    rig.add_one(buffers[0](), buffers[1](), kCount);
    map_every_other(1, CL_MAP_READ);
  };
  const std::vector<Timing> times =
      race({[&] { run_once(io); }, mapped, [&] { run_once(allocated); }}, 1);
  rig.queue.finish();
  print("a run with 64 small inputs and outputs", times[0].median_us, "mapping each with a wait",
        times[1].median_us);
  print("the same on allocated memory", times[2].median_us, "mapping each with a wait",
        times[1].median_us);
}

// Each includes its release.
void opening(const Rig& rig) {
  const cl::Device device(rig.workspace.device(), true);
  HostVector<float> array(1024, 1);
  WorkspaceOptions options;
  options.device_id = device();
  const auto bare = [&] { const cl::CommandQueue queue(cl::Context(device), device); };
  const auto created = [&] { const Workspace workspace(options); };
  // A context can take so long that its noise hides the rest, so this one leaves it out.
  const auto measured = [&] { Buffer::wrap(Workspace::adopt(rig.queue()), array, ZCOPY_READ); };
  const std::vector<Timing> times = race({bare, created, measured}, 1);
  print("a new workspace", times[1].median_us, "a bare context and queue", times[0].median_us);
  print("adopting a queue, and a first wrap with its measurement", times[2].median_us,
        "a bare context and queue", times[0].median_us);
}

}  // namespace
}  // namespace zcopy::bench

int main() {
  try {
    const zcopy::bench::Rig rig("");
    std::cout << "device: " << rig.workspace.device_name() << '\n';
    zcopy::bench::scaling(rig);
    zcopy::bench::pooling(rig);
    zcopy::bench::many_names(rig);
    zcopy::bench::opening(rig);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
