// Finds out, by trying the driver, whether it works on host memory in place.
#pragma once

#include <map>
#include <mutex>
#include <shared_mutex>

#include "opencl/device.hpp"
#include "opencl/queue.hpp"

namespace zcopy::core {

class Probe {
 public:
  Probe(cl_context context, const Device& device) : context_(context), device_(device) {}

  // For a CL_MEM_USE_HOST_PTR buffer. It runs once for each class of alignment and size, on memory
  // and a queue of its own. A failed measurement throws, and is tried again next time.
  bool wraps_in_place(size_t alignment, size_t bytes);

 private:
  using Class = std::pair<size_t, size_t>;  // An alignment, and a size that stands for its class.

  bool measure_wrap(Class sample);
  void prepare();
  void write_on_device(cl_mem mem);

  cl_context context_;
  const Device& device_;

  std::shared_mutex results_mutex_;
  std::map<Class, bool> results_;

  std::mutex measuring_;  // Guards the members below. Known classes never wait for it.
  std::unique_ptr<Queue> queue_;
  Kernel kernel_;
};

}  // namespace zcopy::core
