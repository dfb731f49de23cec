// Three frames in flight. They come from a pool of arrays, and each is bound as it arrives.
#include "sample.hpp"

bool sample() {
  constexpr size_t kItems = 4096;
  constexpr size_t kPool = 5;
  const zcopy::Workspace workspace;
  const Kernel twice(workspace, R"(kernel void twice(global const int* x, global int* y) {
                                     y[get_global_id(0)] = 2 * x[get_global_id(0)];
                                   })");
  zcopy::HostVector<cl_int> pool(kPool * kItems);
  const zcopy::Registration promise(pool);
  std::vector<zcopy::HostVector<cl_int>> results(3, zcopy::HostVector<cl_int>(kItems));
  std::vector<cl_int> seen;

  zcopy::Ring ring(workspace, 3, [&](zcopy::Slot& slot, const zcopy::Error* error) {
    if (error != nullptr) throw *error;
    seen.push_back(results[slot.index()].back());
  });
  for (zcopy::Slot& slot : ring) slot.io.set_output("y", results[slot.index()]);

  for (cl_int number = 0; number < 8; ++number) {
    zcopy::Slot& slot = ring.take();
    cl_int* frame = &pool[number % kPool * kItems];
    std::fill_n(frame, kItems, number);
    slot.io.set_input("x", frame, kItems * sizeof(cl_int));
    ring.submit([&](auto& run) { twice(slot.queue(), kItems, run["x"], run["y"]); });
  }
  ring.wait();

  std::cout << workspace.device_name() << ": " << seen.size() << " frames\n";
  return seen == std::vector<cl_int>{0, 2, 4, 6, 8, 10, 12, 14};
}
