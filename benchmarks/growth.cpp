// How the cost of each item grows with their number. A ratio near 1 means that the total is linear.
#include <chrono>
#include <iomanip>
#include <iostream>

#include "common/opencl.hpp"
#include "growth_cases.hpp"

namespace zcopy::bench {
namespace {

// The driver's share of maps_through_the_driver.
void maps_in_raw_opencl(const Workspace& workspace, size_t count) {
  const cl::CommandQueue queue = tools::queue_of(workspace);
  HostVector<char> host(count * 4);
  const cl::Buffer arena(tools::context_of(workspace), CL_MEM_USE_HOST_PTR, host.size(),
                         static_cast<void*>(host.data()));
  std::vector<void*> maps(count);
  for (size_t i = 0; i < count; ++i)
    maps[i] = queue.enqueueMapBuffer(arena, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 4 * i + 1, 2);
  for (void* mapped : maps) queue.enqueueUnmapMemObject(arena, mapped);
  queue.finish();
}

double microseconds_each(const Workspace& workspace, const GrowthCase& one, size_t count) {
  double best = 1e300;
  for (int round = 0; round < 3; ++round) {
    const auto start = std::chrono::steady_clock::now();
    one.work(workspace, count);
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
    const zcopy::Workspace workspace;
    std::cout << "device: " << workspace.device_name() << "\nmicroseconds each at " << many / 10
              << " and at " << many << ", and the ratio\n";
    std::vector<GrowthCase> cases = growth_cases();
    cases.push_back({"maps_in_raw_opencl", maps_in_raw_opencl});
    for (const GrowthCase& one : cases) {
      const double few = microseconds_each(workspace, one, many / 10);
      const double all = microseconds_each(workspace, one, many);
      std::cout << std::left << std::setw(28) << one.name << std::right << std::fixed
                << std::setprecision(2) << std::setw(9) << few << std::setw(9) << all
                << std::setw(7) << all / few << std::endl;
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
