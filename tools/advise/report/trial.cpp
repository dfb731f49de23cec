#include "advise/report/trial.hpp"

#include <dlfcn.h>
#include <sys/mman.h>

#include <bit>
#include <chrono>

#include "common/opencl.hpp"
#include "common/text.hpp"

namespace zcopy::advise {
namespace {

constexpr size_t kLargestTrial = 16 << 20;
constexpr size_t kAnyPage = 64 << 10;

// It reads each word many times and writes out of order, as convolutions and transposes do.
constexpr const char* kReusingKernel = R"(
kernel void reuse(global const int* in, global int* out) {
  const uint item = get_global_id(0), count = get_global_size(0);
  int sum = 0;
  for (uint i = 0; i < 16; ++i) sum += in[(item + i * 1031) % count];
  out[item * 1031 % count] = sum;
})";

// The median of several tries, after one to warm up.
template <class Action>
double usual_seconds(const Action& action) {
  action();
  std::array<double, 5> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    action();
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

template <class Costly, class Cheap>
double added_seconds(const Costly& costly, const Cheap& cheap) {
  return std::max(0.0, usual_seconds(costly) - usual_seconds(cheap));
}

// A loader passes over a driver that does not load, and says nothing.
Workspace open_device(const DeviceFacts& device) {
  WorkspaceOptions options;
  options.device = device.name.c_str();
  try {
    return Workspace(options);
  } catch (const Error&) {
    if (device.driver.empty()) throw;
    const bool was_loaded = dlopen(device.driver.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr;
    if (was_loaded) throw;
    if (dlopen(device.driver.c_str(), RTLD_NOW) == nullptr) {
      tools::refuse("its driver does not load outside the program (", dlerror(),
                    "); give zcopy the program's LD_LIBRARY_PATH or LD_PRELOAD");
    }
    tools::refuse("only the program's loader finds its driver, ", device.driver,
                  "; give zcopy the program's OCL_ICD_VENDORS or OCL_ICD_FILENAMES");
  }
}

double pinned_seconds(const cl::Context& context, const cl::CommandQueue& queue, size_t bytes) {
  const cl::Buffer device(context, CL_MEM_READ_WRITE, bytes);
  const cl::Buffer host(context, CL_MEM_ALLOC_HOST_PTR, bytes);
  void* pinned = queue.enqueueMapBuffer(host, CL_TRUE, CL_MAP_WRITE, 0, bytes);
  std::memset(pinned, 0, bytes);
  const double both_ways = usual_seconds([&] {
    queue.enqueueWriteBuffer(device, CL_TRUE, 0, bytes, pinned);
    queue.enqueueReadBuffer(device, CL_TRUE, 0, bytes, pinned);
  });
  queue.enqueueUnmapMemObject(host, pinned);
  queue.finish();
  return both_ways / 2;
}

double hand_over_seconds(const cl::Context& context, const cl::CommandQueue& queue) {
  const cl::Buffer host(context, CL_MEM_ALLOC_HOST_PTR, kAnyPage);
  const double seconds = usual_seconds([&] {
    queue.enqueueUnmapMemObject(host,
                                queue.enqueueMapBuffer(host, CL_TRUE, CL_MAP_WRITE, 0, kAnyPage));
  });
  queue.finish();
  return seconds;
}

double drain_seconds(const cl::Context& context, const cl::CommandQueue& queue) {
  constexpr int kCommands = 32;
  const cl::Buffer device(context, CL_MEM_READ_WRITE, kAnyPage);
  const auto fills = [&](bool waits_for_each) {
    for (int i = 0; i < kCommands; ++i) {
      queue.enqueueFillBuffer(device, cl_int{i}, 0, sizeof(cl_int));
      if (waits_for_each) queue.finish();
    }
    queue.finish();
  };
  return added_seconds([&] { fills(true); }, [&] { fills(false); }) / kCommands;
}

}  // namespace

Trial::Trial(const DeviceFacts& device) : home_(device.home), workspace_(open_device(device)) {}

double Trial::measure(Step step, size_t bytes) const {
  const cl::Context context = tools::context_of(workspace_);
  const cl::CommandQueue queue = tools::queue_of(workspace_);
  if (step == Step::kHandOver) return hand_over_seconds(context, queue);
  if (step == Step::kDrain) return drain_seconds(context, queue);
  if (step == Step::kPinnedCopy) return pinned_seconds(context, queue, bytes);

  std::vector<char> host(bytes, 1);
  const cl::Buffer device(context, CL_MEM_COPY_HOST_PTR, bytes, host.data());
  const auto download = [&] {
    queue.enqueueReadBuffer(device, CL_FALSE, 0, bytes, host.data());
    queue.finish();
  };
  const auto fill = [&](const cl::Buffer& buffer) {
    queue.enqueueFillBuffer(buffer, cl_int{1}, 0, bytes);
    queue.finish();
  };
  switch (step) {
    case Step::kUpload:
      return usual_seconds([&] {
        queue.enqueueWriteBuffer(device, CL_FALSE, 0, bytes, host.data());
        queue.finish();
      });
    case Step::kNewObject:
      return added_seconds([&] { fill(cl::Buffer(context, CL_MEM_READ_WRITE, bytes)); },
                           [&] { fill(device); });
    case Step::kFreshPages:
      return added_seconds(
          [&] {
            void* fresh =
                mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (fresh == MAP_FAILED) throw std::bad_alloc();
            queue.enqueueReadBuffer(device, CL_FALSE, 0, bytes, fresh);
            queue.finish();
            munmap(fresh, bytes);
          },
          download);
    default:
      return usual_seconds(download);
  }
}

// Few sizes are tried, as a program may have thousands of call sites.
double Trial::seconds(Step step, double bytes) {
  // A CPU's new object costs its pages, which malloc would keep from one try to the next.
  if (step == Step::kNewObject && home_ == kInHost) step = Step::kFreshPages;
  const size_t size =
      std::clamp<size_t>(std::bit_ceil(static_cast<size_t>(bytes)), 4096, kLargestTrial);
  if (!seconds_.contains({step, size})) seconds_[{step, size}] = measure(step, size);
  const double scale = size <= kAnyPage ? 1 : bytes / static_cast<double>(size);
  return seconds_.at({step, size}) * scale;
}

// A CPU's buffers are the host's pages in any case. A GPU may cache those less well than its own.
bool Trial::slows_kernels(zcopy_memory_kind kind) const {
  if (home_ == kInHost) return false;
  constexpr size_t kItems = 1 << 20;
  constexpr size_t kBytes = kItems * sizeof(cl_int);
  constexpr double kLeastSlowdown = 1.1;
  const cl::Kernel kernel(tools::build_program(workspace_, kReusingKernel), "reuse");
  const auto time_on = [&](cl_mem in, cl_mem out) {
    return usual_seconds([&] {
      tools::launch(workspace_.queue(), kernel, kItems, in, out);
      tools::queue_of(workspace_).finish();
    });
  };
  std::array<HostVector<cl_int>, 2> arrays{HostVector<cl_int>(kItems), HostVector<cl_int>(kItems)};
  const auto own = [&] {
    return cl::Buffer(tools::context_of(workspace_), CL_MEM_COPY_HOST_PTR, kBytes,
                      arrays[0].data());
  };
  const double on_own = time_on(own()(), own()());
  const auto shared = [&](HostVector<cl_int>& array) {
    if (kind != ZCOPY_MEMORY_ALLOCATED) return Buffer::wrap(workspace_, array, ZCOPY_READ_WRITE);
    Buffer buffer = Buffer::allocate(workspace_, kBytes);
    std::ranges::fill(buffer.overwrite<cl_int>(), 0);
    return buffer;
  };
  return time_on(shared(arrays[0]).mem(), shared(arrays[1]).mem()) > kLeastSlowdown * on_own;
}

bool Trial::gains_from_sharing(zcopy_memory_kind kind) {
  if (!gains_.contains(kind)) {
    const zcopy_access access = kind == ZCOPY_MEMORY_FILE ? ZCOPY_READ : ZCOPY_READ_WRITE;
    // Across a bus, a kernel that reads a byte twice is slower in place.
    gains_[kind] = home_ != kInDevice &&
                   query_placement(workspace_, kind, access).placement == ZCOPY_IN_PLACE &&
                   !slows_kernels(kind);
  }
  return gains_.at(kind);
}

bool Trial::wraps_in_place(size_t bytes, size_t alignment) const {
  // Only the pointer's alignment and what the size is a multiple of matter.
  if (bytes > kLargestTrial) bytes = kLargestTrial / 2 + bytes % kAnyPage;
  std::vector<char> memory(bytes + 2 * kAnyPage);
  void* start = memory.data();
  size_t room = memory.size();
  std::align(kAnyPage, bytes, start, room);
  BufferOptions options(ZCOPY_ROUTE_USE_HOST_PTR);
  options.kernel_alignment = 1;
  zcopy_placement placement{};
  return zcopy_query_placement(workspace_.get(), static_cast<char*>(start) + alignment, bytes,
                               ZCOPY_READ_WRITE, &options, &placement, nullptr) == ZCOPY_OK &&
         placement == ZCOPY_IN_PLACE;
}

bool Trial::allocates_in_place() const {
  const BufferOptions options(ZCOPY_ROUTE_ALLOC_HOST_PTR);
  zcopy_placement placement{};
  return zcopy_query_placement_of_kind(workspace_.get(), ZCOPY_MEMORY_ALLOCATED, ZCOPY_READ_WRITE,
                                       &options, &placement, nullptr) == ZCOPY_OK &&
         placement == ZCOPY_IN_PLACE;
}

}  // namespace zcopy::advise
