// A large array through a kernel: first on one stream, and then with copies and kernels overlapped.
// Run it with ZCOPY_TRACE=trace.json to see the difference.
#include <algorithm>

#include "sample.hpp"

bool sample() {
  constexpr size_t kItems = size_t{8} << 20;
  const zcopy::Workspace workspace;
  const Kernel count_up(workspace, R"(
    kernel void count_up(global const uint* x, global uint* y) {
      y[get_global_id(0)] = x[get_global_id(0)] + 1;
    })");
  zcopy::HostVector<cl_uint> x(kItems, 41);
  zcopy::HostVector<cl_uint> y(kItems);
  const auto in = zcopy::Buffer::wrap(workspace, x, ZCOPY_READ);
  const auto out = zcopy::Buffer::wrap(workspace, y, ZCOPY_OVERWRITE);

  bool right = true;
  for (const size_t streams : {1U, 3U}) {
    zcopy::PipelineOptions options;
    options.streams = streams;
    zcopy::Pipeline pipeline(workspace, options);
    for (int run = 0; run < 2; ++run) {
      pipeline.run(
          {zcopy::input<cl_uint>(in), zcopy::output<cl_uint>(out)}, kItems,
          [&](auto& chunk) { count_up(chunk.queue, chunk.items, chunk.mems[0], chunk.mems[1]); });
      right = right && std::count(y.begin(), y.end(), 42) == kItems;
      std::fill(y.begin(), y.end(), 0);
    }
  }
  std::cout << workspace.device_name() << ": " << workspace.counters().bytes_downloaded
            << " bytes downloaded\n";
  return right;
}
