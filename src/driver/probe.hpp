// Finds out, by trying the driver, whether it works on host memory in place.
//
// Each measurement runs once for its class, on memory and a queue of its own. One that fails
// throws, and is tried again next time.
#pragma once

#include <zcopy/route.h>

#include <functional>
#include <map>
#include <optional>
#include <tuple>

#include "driver/device.hpp"
#include "opencl/memory.hpp"
#include "system/system.hpp"

namespace zcopy::core {

class Probe {
 public:
  Probe(cl_context context, const Device& device) : context_(context), device_(device) {}

  // For CL_MEM_USE_HOST_PTR, by the kernels' access flag, the pointer's alignment and what the size
  // or pitch is a multiple of.
  bool wraps_in_place(cl_mem_flags access, size_t alignment, size_t bytes);
  bool wraps_pages_in_place();
  bool wraps_image_in_place(size_t alignment, size_t row_pitch);

  // For one way of sharing host memory: the first kind of page in the range that it was not seen to
  // share. `wrap` applies that way to a sample. An empty range stands for new memory, and `fd` is
  // the descriptor that the range maps, if it is known.
  struct Way {
    zcopy_route route;
    cl_mem_flags access;
    std::function<Mem(std::byte* page)> wrap;
  };
  std::optional<Pages> unshared_pages(const Way& way, Range addresses, int fd);

  // For memory that the driver allocates and the host maps.
  using Allocate = std::function<std::unique_ptr<Memory>(size_t bytes)>;
  bool allocates_in_place(zcopy_route route, const Allocate& allocate);

  // Maps one byte and unmaps it, on a queue that never waits for the user's work.
  void touch(Memory& memory) const;

 private:
  enum class Kind { kWrappedBuffer, kWrappedImage, kAllocation, kPages, kPair };
  using Class = std::tuple<Kind, size_t, size_t, cl_mem_flags>;

  std::optional<bool> known(Class sample);
  bool once(Class sample, const std::function<bool()>& measure);
  bool wraps_sample_in_place(cl_mem_flags access, size_t alignment, size_t bytes);
  bool shares(const Way& way, Pages kind, int fd);
  bool shares_between_launches();
  void copy_first_byte(cl_mem to, cl_mem from, bool by_kernel = false);
  Kernel kernel(Program& built, const char* source, const char* name = "zcopy_probe");
  void launch(const Kernel& kernel) const;

  cl_context context_;
  const Device& device_;

  Mutex<Rank::kTable> results_mutex_;
  std::map<Class, bool> results_;
  std::atomic<unsigned> shares_usual_pages_{0};  // The access flags for which it does.

  Mutex<Rank::kMeasuring> measuring_;  // Guards the members below. Known classes never wait for it.
  std::shared_ptr<Queue> queue_;
  Program buffer_program_;
  Program image_program_;
};

}  // namespace zcopy::core
