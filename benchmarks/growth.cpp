// How the cost of each item grows with their number. A ratio near 1 means that the total is linear.
#include <chrono>
#include <iomanip>
#include <iostream>

#include "bench/rig.hpp"

namespace zcopy::bench {
namespace {

constexpr size_t kBlock = 512;

using Work = void (*)(const Rig&, size_t count);

void pool_across_streams(const Rig& rig, size_t count) {
  const Pool pool(rig.workspace);
  const std::array<Stream, 2> streams{Stream(rig.workspace), Stream(rig.workspace)};
  for (const Stream& stream : streams) {
    std::vector<Buffer> blocks(count);
    for (Buffer& block : blocks) block = pool.allocate(stream, kBlock);
  }
  streams[1].wait();
}

void names(const Rig& rig, size_t count) {
  HostVector<char> arena(count * kBlock);
  Io io(rig.workspace);
  for (size_t i = 0; i < count; ++i) {
    const std::string name = "tensor " + std::to_string(i);
    io.set_input(name.c_str(), &arena[i * kBlock], kBlock);
    io.placement(name.c_str());
  }
}

void streams(const Rig& rig, size_t count) {
  std::vector<Stream> all;
  all.reserve(count);
  for (size_t i = 0; i < count; ++i) all.emplace_back(rig.workspace);
}

void growing_prefix(const Rig& rig, size_t count) {
  const Buffer cache = Buffer::allocate(rig.workspace, (count + 1) * 4);
  for (size_t i = 1; i <= count; ++i) cache.view(0, 4 * i).mem();
}

void open_maps(const Rig& rig, size_t count) {
  const Buffer arena = Buffer::allocate(rig.workspace, count * 4);
  std::vector<Buffer> views;
  std::vector<HostView<char>> maps;
  // At odd offsets views have no sub-buffers, so the driver's share is that of the maps alone.
  for (size_t i = 0; i < count; ++i)
    maps.push_back(views.emplace_back(arena.view(4 * i + 1, 2)).overwrite<char>());
  maps.clear();
  rig.queue.finish();
}

void raw_open_maps(const Rig& rig, size_t count) {
  HostVector<char> host(count * 4);
  const cl::Buffer arena(rig.context, CL_MEM_USE_HOST_PTR, host.size(),
                         static_cast<void*>(host.data()));
  std::vector<void*> maps(count);
  for (size_t i = 0; i < count; ++i) {
    maps[i] =
        rig.queue.enqueueMapBuffer(arena, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 4 * i + 1, 2);
  }
  for (void* mapped : maps) rig.queue.enqueueUnmapMemObject(arena, mapped);
  rig.queue.finish();
}

void open_host_maps(const Rig& rig, size_t count) {
  const Buffer arena = Buffer::allocate(rig.workspace, count * 4);
  Io(rig.workspace).set_input("x", arena);
  std::vector<Buffer> views;
  std::vector<HostView<char>> maps;
  for (size_t i = 0; i < count; ++i)
    maps.push_back(views.emplace_back(arena.view(4 * i + 1, 2)).overwrite<char>());
}

double microseconds_each(const Rig& rig, Work work, size_t count) {
  double best = 1e300;
  for (int round = 0; round < 3; ++round) {
    const auto start = std::chrono::steady_clock::now();
    work(rig, count);
    best = std::min(
        best, std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
                  .count());
  }
  return best / static_cast<double>(count);
}

}  // namespace
}  // namespace zcopy::bench

// Usage: zcopy_growth [COUNT]
int main(int argc, char** argv) {
  using namespace zcopy::bench;
  try {
    const size_t many = argc > 1 ? std::stoul(argv[1]) : 30000;
    const Rig rig("");
    std::cout << "device: " << rig.workspace.device_name() << "\nmicroseconds each at " << many / 10
              << " and at " << many << ", and the ratio\n";
    for (const auto& [name, work] : std::initializer_list<std::pair<const char*, Work>>{
             {"a pool's blocks, reused on another stream", pool_across_streams},
             {"names in one io, each bound and asked for", names},
             {"streams", streams},
             {"views of a growing prefix", growing_prefix},
             {"maps held at once, of a bound buffer", open_host_maps},
             {"maps held at once, through the driver", open_maps},
             {"  the same in raw OpenCL", raw_open_maps}}) {
      const double few = microseconds_each(rig, work, many / 10);
      const double all = microseconds_each(rig, work, many);
      std::cout << std::left << std::setw(44) << name << std::right << std::fixed
                << std::setprecision(2) << std::setw(9) << few << std::setw(9) << all
                << std::setw(7) << all / few << std::endl;
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
