// Every measurement has the same plan. The host changes a byte behind the driver's back, and only a
// driver that works in place can see it. The device uses the object before, to make
// the driver settle where the bytes live, and after, so that no host-side cache can serve the read.
//
// Mali makes its copy at the first launch, so on a GPU the device's part is a real kernel. On a CPU
// a command tells the same, without the cost of a compiler run.
#include "driver/probe.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>

#include "opencl/memory.hpp"
#include "system/system.hpp"

namespace zcopy::core {
namespace {

constexpr std::byte kMark{0x5a};
constexpr size_t kLargeSample = size_t{256} << 10;
constexpr cl_mem_flags kWrapped = CL_MEM_WRITE_ONLY | CL_MEM_USE_HOST_PTR;
constexpr const char* kBufferSource =
    "kernel void zcopy_probe(global uchar* to, global const uchar* from) { to[0] = from[0]; }";
constexpr const char* kImageSource =
    "kernel void zcopy_probe(write_only image2d_t to) { write_imageui(to, (int2)(0), (uint4)(1)); "
    "}";

// Zeroed host memory with exactly that alignment.
struct Sample {
  Sample(size_t alignment, size_t bytes)
      : block(allocate_host_block(alignment % page_size() + bytes)),
        host(block.get() + alignment % page_size()) {
    std::memset(host, 0, bytes);
  }
  HostBlock block;
  std::byte* host;
};

void set_argument(const Kernel& kernel, cl_uint index, cl_mem mem) {
  check(clSetKernelArg(kernel.get(), index, sizeof(cl_mem), &mem), "clSetKernelArg");
}

std::byte read_byte(const Queue& queue, cl_mem mem, size_t offset) {
  std::byte seen{};
  check(clEnqueueReadBuffer(queue.get(), mem, CL_TRUE, offset, 1, &seen, 0, nullptr, nullptr),
        "clEnqueueReadBuffer");
  return seen;
}

Mem zero_byte(cl_context context) {
  std::byte zero{};
  return create_buffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, 1, &zero);
}

}  // namespace

// Intel's CPU runtime treats a buffer of one page unlike larger ones, so those take a second
// sample.
bool Probe::wraps_in_place(cl_mem_flags access, size_t alignment, size_t bytes) {
  const size_t small = sample_size(bytes);
  const size_t more = std::min(kLargeSample, std::bit_floor(device_.max_allocation) / 2);
  return wraps_sample_in_place(access, alignment, small) &&
         (bytes <= page_size() || wraps_sample_in_place(access, alignment, small + more));
}

bool Probe::wraps_sample_in_place(cl_mem_flags access, size_t alignment, size_t bytes) {
  return once({Kind::kWrappedBuffer, alignment, bytes, access}, [&] {
    const Sample scratch(alignment, bytes);
    const Mem mem = create_buffer(context_, access | CL_MEM_USE_HOST_PTR, bytes, scratch.host);
    device_.tell_checker(mem.get(), ZCOPY_CHECK_ALL);
    const Mem other = zero_byte(context_);
    if (access == CL_MEM_READ_ONLY) {
      copy_first_byte(other.get(), mem.get());
      scratch.host[0] = kMark;
      copy_first_byte(other.get(), mem.get());
      return read_byte(*queue_, other.get(), 0) == kMark;
    }
    copy_first_byte(mem.get(), other.get());
    scratch.host[bytes - 1] = kMark;
    copy_first_byte(mem.get(), other.get());
    return read_byte(*queue_, mem.get(), bytes - 1) == kMark;
  });
}

bool Probe::wraps_pages_in_place() {
  return wraps_in_place(CL_MEM_READ_WRITE, page_size(), page_size());
}

bool Probe::wraps_image_in_place(size_t alignment, size_t row_pitch) {
  row_pitch = sample_size(row_pitch);
  alignment = std::max<size_t>(alignment, 4);
  return once({Kind::kWrappedImage, alignment, row_pitch, kWrapped}, [&] {
    const Sample scratch(alignment, 2 * row_pitch);
    const Mem image = create_image(context_, kWrapped, {CL_RGBA, CL_UNSIGNED_INT8}, 16, 2,
                                   row_pitch, scratch.host);
    device_.tell_checker(image.get(), ZCOPY_CHECK_ALL);
    constexpr std::array<size_t, 3> kFirstRow{0, 0, 0};
    constexpr std::array<size_t, 3> kSecondRow{0, 1, 0};
    constexpr std::array<size_t, 3> kOnePixel{1, 1, 1};
    alignas(4) std::array<std::byte, 4> pixel{};
    const auto write_on_device = [&] {
      if (device_.is_cpu) {
        check(clEnqueueWriteImage(queue_->get(), image.get(), CL_TRUE, kFirstRow.data(),
                                  kOnePixel.data(), 0, 0, pixel.data(), 0, nullptr, nullptr),
              "clEnqueueWriteImage");
        return queue_->wait();
      }
      const Kernel paint = kernel(image_program_, kImageSource);
      set_argument(paint, 0, image.get());
      launch(paint);
    };
    write_on_device();
    scratch.host[row_pitch] = kMark;
    write_on_device();
    check(clEnqueueReadImage(queue_->get(), image.get(), CL_TRUE, kSecondRow.data(),
                             kOnePixel.data(), 0, 0, pixel.data(), 0, nullptr, nullptr),
          "clEnqueueReadImage");
    return pixel[0] == kMark;
  });
}

// Here the host has an address only while the memory is mapped, and the device may then only read.
bool Probe::allocates_in_place(zcopy_route route, const Allocate& allocate) {
  return once({Kind::kAllocation, route, 0, 0}, [&] {
    const Range page{0, page_size()};
    const std::unique_ptr<Memory> memory = allocate(page.bytes);
    const Mem other = zero_byte(context_);
    device_.tell_checker(memory->mem(), ZCOPY_CHECK_ALL);
    const auto use_on_device = [&](bool writes_it) {
      if (cl_mem mem = memory->mem()) {
        return writes_it ? copy_first_byte(mem, other.get()) : copy_first_byte(other.get(), mem);
      }
      const Kernel copy = kernel(buffer_program_, kBufferSource);
      set_argument(copy, writes_it ? 1 : 0, other.get());
      memory->set_pointer_argument(copy.get(), writes_it ? 0 : 1, 0);
      launch(copy);
    };
    use_on_device(true);
    void* mapped = memory->map({*queue_}, page, ZCOPY_READ);
    FirstFailure failure;
    failure.attempt([&] {
      queue_->wait();
      *static_cast<std::byte*>(mapped) = kMark;
      use_on_device(false);
    });
    memory->unmap({*queue_}, mapped, page, ZCOPY_READ);
    queue_->wait();
    failure.rethrow();
    return read_byte(*queue_, other.get(), 0) == kMark;
  });
}

void Probe::touch(Memory& memory) const {
  const auto queue = Queue::make_private(context_, device_.id);
  memory.unmap({*queue}, memory.map({*queue}, {0, 1}, ZCOPY_OVERWRITE), {0, 1}, ZCOPY_OVERWRITE);
  queue->wait();
}

bool Probe::once(Class sample, const std::function<bool()>& measure) {
  const auto known = [&]() -> std::optional<bool> {
    const std::scoped_lock lock(results_mutex_);
    const auto found = results_.find(sample);
    return found == results_.end() ? std::nullopt : std::optional(found->second);
  };
  if (const auto result = known()) return *result;

  const std::scoped_lock measuring(measuring_);
  if (const auto result = known()) return *result;
  if (!queue_) queue_ = Queue::make_private(context_, device_.id);
  const bool in_place = measure();
  const std::scoped_lock lock(results_mutex_);
  return results_[sample] = in_place;
}

void Probe::copy_first_byte(cl_mem to, cl_mem from) {
  if (device_.is_cpu) {
    enqueue_copy(*queue_, {to}, {from}, 1);
    return queue_->wait();
  }
  const Kernel copy = kernel(buffer_program_, kBufferSource);
  set_argument(copy, 0, to);
  set_argument(copy, 1, from);
  launch(copy);
}

size_t Probe::sample_size(size_t bytes) const {
  if (bytes % page_size() == 0) return page_size();
  return page_size() + (bytes % device_.cache_line == 0 ? device_.cache_line : 4);
}

// A new kernel each time: NVIDIA's driver cannot switch an argument between a cl_mem and a pointer.
Kernel Probe::kernel(Program& built, const char* source) {
  if (!built) {
    Program program(checked("clCreateProgramWithSource", clCreateProgramWithSource, context_, 1,
                            &source, nullptr));
    check(clBuildProgram(program.get(), 1, &device_.id, "", nullptr, nullptr), "clBuildProgram");
    built = std::move(program);
  }
  return Kernel(checked("clCreateKernel", clCreateKernel, built.get(), "zcopy_probe"));
}

void Probe::launch(const Kernel& kernel) const {
  const size_t items = 1;
  check(clEnqueueNDRangeKernel(queue_->get(), kernel.get(), 1, nullptr, &items, nullptr, 0, nullptr,
                               nullptr),
        "clEnqueueNDRangeKernel");
  queue_->wait();
}

}  // namespace zcopy::core
