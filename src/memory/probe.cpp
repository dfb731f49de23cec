#include "memory/probe.hpp"

#include <cstring>
#include <optional>

#include "memory/cl_memory.hpp"
#include "memory/host_block.hpp"

namespace zcopy::core {
namespace {

constexpr std::byte kMark{0x5a};
constexpr const char* kSource = "kernel void zcopy_probe(global uchar* bytes) { bytes[0] = 1; }";

}  // namespace

bool Probe::wraps_in_place(size_t alignment, size_t bytes) {
  const size_t page = page_size();
  const size_t tail = bytes % page == 0                 ? 0
                      : bytes % device_.cache_line == 0 ? device_.cache_line
                                                        : 4;
  const Class sample{alignment, page + tail};
  const auto known = [&]() -> std::optional<bool> {
    const std::shared_lock lock(results_mutex_);
    const auto found = results_.find(sample);
    return found == results_.end() ? std::nullopt : std::optional(found->second);
  };
  if (const auto result = known()) return *result;

  const std::scoped_lock measuring(measuring_);
  if (const auto result = known()) return *result;
  const bool in_place = measure_wrap(sample);
  const std::scoped_lock lock(results_mutex_);
  return results_[sample] = in_place;
}

// The host changes a byte behind the driver's back. Only a driver that works in place can read it
// back. The device writes elsewhere in the buffer before, to make the driver settle where the bytes
// live, and after, so that no host-side cache of the driver's can serve the read.
bool Probe::measure_wrap(Class sample) {
  prepare();
  const auto [alignment, bytes] = sample;
  const size_t offset = alignment % page_size();
  const HostBlock block = allocate_host_block(offset + bytes);
  std::byte* host = block.get() + offset;
  std::memset(host, 0, bytes);

  const Mem mem = create_buffer(context_, CL_MEM_WRITE_ONLY | CL_MEM_USE_HOST_PTR, bytes, host);
  device_.tell_checker(mem.get(), ZCOPY_CHECK_ALL);
  write_on_device(mem.get());
  host[bytes - 1] = kMark;
  write_on_device(mem.get());
  std::byte seen{};
  check(clEnqueueReadBuffer(queue_->get(), mem.get(), CL_TRUE, bytes - 1, 1, &seen, 0, nullptr,
                            nullptr),
        "clEnqueueReadBuffer");
  return seen == kMark;
}

void Probe::prepare() {
  if (!queue_) {
    queue_ = std::make_unique<Queue>(create_queue(context_, device_.id, 0),
                                     std::make_shared<Counters>());
  }
  // Mali makes its copy at the first launch, so a GPU needs a real kernel. On a CPU a write command
  // tells the same, without the cost of a compiler run.
  if (kernel_ || device_.is_cpu) return;
  const char* source = kSource;
  const Program program(checked("clCreateProgramWithSource", clCreateProgramWithSource, context_, 1,
                                &source, nullptr));
  check(clBuildProgram(program.get(), 1, &device_.id, "", nullptr, nullptr), "clBuildProgram");
  kernel_ = Kernel(checked("clCreateKernel", clCreateKernel, program.get(), "zcopy_probe"));
}

void Probe::write_on_device(cl_mem mem) {
  if (!kernel_) {
    const cl_uchar one = 1;
    check(clEnqueueWriteBuffer(queue_->get(), mem, CL_TRUE, 0, 1, &one, 0, nullptr, nullptr),
          "clEnqueueWriteBuffer");
  } else {
    const size_t items = 1;
    check(clSetKernelArg(kernel_.get(), 0, sizeof(cl_mem), &mem), "clSetKernelArg");
    check(clEnqueueNDRangeKernel(queue_->get(), kernel_.get(), 1, nullptr, &items, nullptr, 0,
                                 nullptr, nullptr),
          "clEnqueueNDRangeKernel");
  }
  queue_->wait();
}

}  // namespace zcopy::core
