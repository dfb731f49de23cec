// One buffer visits every device of every vendor, and each adds one to it.
#include "sample.hpp"

bool sample() {
  std::vector<cl_int> values(1024, 0);
  auto buffer = zcopy::Buffer::wrap(zcopy::Workspace(), values, ZCOPY_READ_WRITE);
  cl_int visits = 0;
  for (cl_device_id device : zcopy::devices()) {
    zcopy::WorkspaceOptions options;
    options.device_id = device;
    const zcopy::Workspace workspace(options);
    const zcopy_transfer how = zcopy::move_to(workspace, buffer);
    Kernel(workspace, "kernel void visit(global int* x) { ++x[get_global_id(0)]; }")(
        workspace.queue(), values.size(), buffer.mem());
    std::cout << workspace.device_name() << ": " << zcopy_transfer_name(how) << '\n';
    ++visits;
  }
  buffer.release();
  return values == std::vector<cl_int>(1024, visits);
}
