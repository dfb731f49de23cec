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
#include "system/host_block.hpp"

namespace zcopy::core {
namespace {

constexpr std::byte kMark{0x5a};
constexpr size_t kLargeSample = size_t{256} << 10;
constexpr cl_mem_flags kWrapped = CL_MEM_WRITE_ONLY | CL_MEM_USE_HOST_PTR;
constexpr const char* kBufferSource =
    "kernel void zcopy_probe(global uchar* to, global const uchar* from) { to[0] = from[0]; }"
    "kernel void zcopy_probe_pair(global uchar* a, global uchar* b) { a[0] = b[1024] = 1; }";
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

// A device that does not see the processor's cache would otherwise pass for one that copies.
void mark(void* byte) {
  *static_cast<std::byte*>(byte) = kMark;
  clean_cache_line(byte);
}

// A little over a page, and a multiple of just what the size is a multiple of.
size_t sample_size(size_t bytes) {
  return bytes % page_size() == 0
             ? page_size()
             : page_size() + std::max<size_t>(4, alignment_of(pointer_to(bytes)));
}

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
  // A driver that copies whole pages copies everything.
  if (known({Kind::kWrappedBuffer, page_size(), page_size(), CL_MEM_READ_WRITE}) == false)
    return false;
  const size_t least = sample_size(bytes);
  const size_t more = std::min(kLargeSample, std::bit_floor(device_.max_allocation) / 2);
  return wraps_sample_in_place(access, alignment, least) &&
         (bytes <= page_size() || wraps_sample_in_place(access, alignment, least + more)) &&
         shares_between_launches();
}

bool Probe::wraps_sample_in_place(cl_mem_flags access, size_t alignment, size_t bytes) {
  return once({Kind::kWrappedBuffer, alignment, bytes, access}, [&] {
    const Sample scratch(alignment, bytes);
    const Mem mem = create_buffer(context_, access | CL_MEM_USE_HOST_PTR, bytes, scratch.host);
    device_.tell_checker(mem.get(), ZCOPY_CHECK_ALL);
    const Mem other = zero_byte(context_);
    if (access == CL_MEM_READ_ONLY) {
      copy_first_byte(other.get(), mem.get());
      mark(scratch.host);
      copy_first_byte(other.get(), mem.get());
      return read_byte(*queue_, other.get(), 0) == kMark;
    }
    copy_first_byte(mem.get(), other.get());
    mark(scratch.host + bytes - 1);
    copy_first_byte(mem.get(), other.get());
    return read_byte(*queue_, mem.get(), bytes - 1) == kMark;
  });
}

// A driver that copies wrapped memory in and out at every launch passes the other measurements.
// With two buffers over one page, it keeps the writes of only one.
bool Probe::shares_between_launches() {
  return device_.is_cpu || once({Kind::kPair, 0, 0, 0}, [&] {
           const Sample scratch(page_size(), page_size());
           const Kernel both = kernel(buffer_program_, kBufferSource, "zcopy_probe_pair");
           std::array<Mem, 2> pair;
           for (cl_uint i = 0; i < pair.size(); ++i) {
             pair[i] = Mem(
                 clCreateBuffer(context_, CL_MEM_USE_HOST_PTR, page_size(), scratch.host, nullptr));
             // Only a driver that holds on to the pages has a reason to refuse.
             if (!pair[i] && i > 0) return true;
             device_.tell_checker(pair[i].get(), ZCOPY_CHECK_ALL);
             set_argument(both, i, pair[i].get());
           }
           launch(both);
           return read_byte(*queue_, pair[0].get(), 1024) != std::byte{} &&
                  read_byte(*queue_, pair[1].get(), 0) != std::byte{};
         });
}

std::optional<Pages> Probe::unshared_pages(const Way& way, Range addresses, int fd) {
  using enum Pages::Backing;
  const auto is_shared = [&](Pages kind) { return shares(way, kind, fd); };
  // A CPU driver that shares all of these simply uses the address, which saves asking the system.
  constexpr std::array kUsual{Pages{kAnonymous, false}, Pages{kShared, true}, Pages{kShared, false},
                              Pages{kFile, true}, Pages{kFile, false}};
  const auto shares_usual = [&] {
    if ((shares_usual_pages_ & way.access) == 0 && std::ranges::all_of(kUsual, is_shared))
      shares_usual_pages_ |= static_cast<unsigned>(way.access);
    return (shares_usual_pages_ & way.access) != 0;
  };
  if (device_.is_cpu && fd < 0 && way.route == ZCOPY_ROUTE_USE_HOST_PTR &&
      (addresses.empty() || shares_usual())) {
    return std::nullopt;
  }
  const std::vector<Pages> kinds = addresses.empty() ? std::vector{Pages()} : pages_in(addresses);
  const auto found = std::ranges::find_if_not(kinds, is_shared);
  return found != kinds.end() ? std::optional(*found) : std::nullopt;
}

bool Probe::shares(const Way& way, Pages kind, int fd) {
  if (kind.backing == Pages::Backing::kDevice && (fd < 0 || !device_.is_cpu)) return false;
  const size_t number = static_cast<size_t>(kind.backing) * 2 + (kind.writable ? 1 : 0);
  return once({Kind::kPages, way.route, number, way.access}, [&] {
    const auto sample = SamplePage::make(kind, device_.is_cpu, fd);
    if (!sample) return false;
    const Mem other = zero_byte(context_);
    try {
      const Mem mem = way.wrap(sample->address());
      device_.tell_checker(mem.get(), ZCOPY_CHECK_ALL);
      // Imports may take no commands.
      const bool by_kernel = way.route != ZCOPY_ROUTE_USE_HOST_PTR;
      copy_first_byte(other.get(), mem.get(), by_kernel);
      const std::byte changed = ~read_byte(*queue_, other.get(), 0);
      sample->mark(changed);
      copy_first_byte(other.get(), mem.get(), by_kernel);
      return read_byte(*queue_, other.get(), 0) == changed;
    } catch (const Error&) {
      // Drivers refuse pages with many codes, so see whether this one still takes ordinary pages.
      if (kind == Pages()) throw;
      const Sample ordinary(page_size(), page_size());
      way.wrap(ordinary.host);
      return false;
    }
  });
}

bool Probe::wraps_pages_in_place() {
  return wraps_in_place(CL_MEM_READ_WRITE, page_size(), page_size());
}

bool Probe::wraps_image_in_place(size_t alignment, size_t row_pitch) {
  row_pitch = sample_size(row_pitch);
  alignment = std::max<size_t>(alignment, 4);
  return once({Kind::kWrappedImage, alignment, row_pitch, kWrapped},
              [&] {
                const Sample scratch(alignment, 2 * row_pitch);
                const Mem image = create_image(context_, kWrapped, {CL_RGBA, CL_UNSIGNED_INT8}, 16,
                                               2, row_pitch, scratch.host);
                device_.tell_checker(image.get(), ZCOPY_CHECK_ALL);
                constexpr std::array<size_t, 3> kFirstRow{0, 0, 0};
                constexpr std::array<size_t, 3> kSecondRow{0, 1, 0};
                constexpr std::array<size_t, 3> kOnePixel{1, 1, 1};
                alignas(4) std::array<std::byte, 4> pixel{};
                const auto write_on_device = [&] {
                  if (device_.is_cpu) {
                    check(clEnqueueWriteImage(queue_->get(), image.get(), CL_TRUE, kFirstRow.data(),
                                              kOnePixel.data(), 0, 0, pixel.data(), 0, nullptr,
                                              nullptr),
                          "clEnqueueWriteImage");
                    return queue_->wait();
                  }
                  const Kernel paint = kernel(image_program_, kImageSource);
                  set_argument(paint, 0, image.get());
                  launch(paint);
                };
                write_on_device();
                mark(scratch.host + row_pitch);
                write_on_device();
                check(clEnqueueReadImage(queue_->get(), image.get(), CL_TRUE, kSecondRow.data(),
                                         kOnePixel.data(), 0, 0, pixel.data(), 0, nullptr, nullptr),
                      "clEnqueueReadImage");
                return pixel[0] == kMark;
              }) &&
         shares_between_launches();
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
    if (memory->mem() == nullptr)
      device_.tell_checker(static_cast<cl_mem>(mapped), ZCOPY_CHECK_ALL);
    FirstFailure failure;
    failure.attempt([&] {
      queue_->wait();
      mark(mapped);
      use_on_device(false);
    });
    memory->unmap({*queue_}, mapped, page, ZCOPY_READ);
    queue_->wait();
    failure.rethrow();
    return read_byte(*queue_, other.get(), 0) == kMark;
  });
}

void Probe::touch(Memory& memory) const {
  const OwnMeasurement own(device_);
  const auto queue = Queue::make_private(context_, device_.id);
  memory.unmap({*queue}, memory.map({*queue}, {0, 1}, ZCOPY_OVERWRITE), {0, 1}, ZCOPY_OVERWRITE);
  queue->wait();
}

std::optional<bool> Probe::known(Class sample) {
  const std::scoped_lock lock(results_mutex_);
  const auto found = results_.find(sample);
  return found == results_.end() ? std::nullopt : std::optional(found->second);
}

bool Probe::once(Class sample, const std::function<bool()>& measure) {
  if (const auto result = known(sample)) return *result;
  const std::scoped_lock measuring(measuring_);
  if (const auto result = known(sample)) return *result;
  const OwnMeasurement own(device_);
  if (!queue_) queue_ = Queue::make_private(context_, device_.id);
  const bool in_place = measure();
  const std::scoped_lock lock(results_mutex_);
  return results_[sample] = in_place;
}

void Probe::copy_first_byte(cl_mem to, cl_mem from, bool by_kernel) {
  if (device_.is_cpu && !by_kernel) {
    enqueue_copy(*queue_, {to}, {from}, 1);
    return queue_->wait();
  }
  const Kernel copy = kernel(buffer_program_, kBufferSource);
  set_argument(copy, 0, to);
  set_argument(copy, 1, from);
  launch(copy);
}

// A new kernel each time: NVIDIA's driver cannot switch an argument between a cl_mem and a pointer.
Kernel Probe::kernel(Program& built, const char* source, const char* name) {
  if (!built) {
    Program program(checked("clCreateProgramWithSource", clCreateProgramWithSource, context_, 1,
                            &source, nullptr));
    check(clBuildProgram(program.get(), 1, &device_.id, "", nullptr, nullptr), "clBuildProgram");
    built = std::move(program);
  }
  return Kernel(checked("clCreateKernel", clCreateKernel, built.get(), name));
}

void Probe::launch(const Kernel& kernel) const {
  const size_t items = 1;
  check(clEnqueueNDRangeKernel(queue_->get(), kernel.get(), 1, nullptr, &items, nullptr, 0, nullptr,
                               nullptr),
        "clEnqueueNDRangeKernel");
  queue_->wait();
}

}  // namespace zcopy::core
