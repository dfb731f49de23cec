// Requests on several streams, each with scratch memory from one pool, and no wait until the end.
#include "sample.hpp"

bool sample() {
  constexpr size_t kItems = 4096;
  constexpr size_t kBytes = kItems * sizeof(cl_int);
  const zcopy::Workspace workspace;
  const Kernel negate(workspace,
                      "kernel void negate(global int* x) { x[get_global_id(0)] *= -1; }");
  std::vector<std::vector<cl_int>> requests(8, std::vector<cl_int>(kItems, 7));
  const zcopy::Pool pool(workspace);
  const zcopy::Stream even(workspace);
  const zcopy::Stream odd(workspace);

  for (size_t i = 0; i < requests.size(); ++i) {
    const zcopy::Stream& stream = i % 2 == 0 ? even : odd;
    zcopy::Buffer scratch = pool.allocate(stream, kBytes);
    stream.copy_async(zcopy::at(scratch), zcopy::at(requests[i].data()), kBytes);
    negate(stream.queue(), kItems, scratch.mem());
    stream.copy_async(zcopy::at(requests[i].data()), zcopy::at(scratch), kBytes);
    stream.free_buffer(std::move(scratch));
  }
  even.join(odd.join()).wait();

  std::cout << workspace.device_name() << ": " << pool.usage().reuses << " blocks reused\n";
  return requests == decltype(requests)(8, std::vector<cl_int>(kItems, -7));
}
