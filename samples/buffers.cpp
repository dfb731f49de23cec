// A buffer that goes back and forth between the host and the device, with maps and then in runs.
#include "sample.hpp"

bool sample() {
  const zcopy::Workspace workspace;
  const Kernel count_up(workspace,
                        "kernel void count_up(global int* x) { ++x[get_global_id(0)]; }");

  zcopy::HostVector<int> values(1024, 0);
  auto buffer = zcopy::Buffer::wrap(workspace, values, ZCOPY_READ_WRITE);
  count_up(workspace.queue(), values.size(), buffer.mem());
  {
    const auto mapped = buffer.map<int>(ZCOPY_READ_WRITE);  // Waits for the kernel.
    mapped[0] += 10;
  }
  count_up(workspace.queue(), values.size(), buffer.mem());

  zcopy::Io io(workspace);
  io.set_inout("x", buffer);
  io.run([&](auto& run) { count_up(workspace.queue(), values.size(), run["x"]); });

  if (const auto refusal = buffer.refusal(ZCOPY_ACTION_KERNEL_WRITE)) {
    std::cout << refusal->what() << '\n';
    buffer.unbind();
  }
  count_up(workspace.queue(), values.size(), buffer.mem());
  buffer.release();

  std::cout << workspace.device_name() << ": " << values[0] << '\n';
  return values[0] == 14 && values[1] == 4;
}
