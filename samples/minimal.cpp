// The smallest C++ program: a kernel reads one of your arrays and writes another.
#include "sample.hpp"

bool sample() {
  zcopy::Workspace workspace;
  Kernel twice(workspace, R"(
    kernel void twice(global const float* x, global float* y) {
      y[get_global_id(0)] = 2 * x[get_global_id(0)];
    })");

  zcopy::HostVector<float> x(1024, 21);
  zcopy::HostVector<float> y(1024);
  zcopy::Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  io.run([&](auto& run) { twice(workspace.queue(), y.size(), run["x"], run["y"]); });

  std::cout << workspace.device_name() << ": y[0] = " << y[0] << ", "
            << zcopy_placement_name(io.placement("y").placement) << '\n';
  return y == zcopy::HostVector<float>(1024, 42);
}
