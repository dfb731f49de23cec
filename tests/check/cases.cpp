// Small raw OpenCL programs for the checker. `check_cases NAME faulty` has a bug, and
// `check_cases NAME fixed` is its corrected twin. Each prints "right" or "wrong" for its result.
#include <iostream>
#include <map>
#include <numeric>
#include <thread>

#include "common/opencl.hpp"

namespace {

constexpr size_t kCount = 8192;
constexpr size_t kBytes = kCount * sizeof(int);
constexpr const char* kSource = R"(
kernel void add(global int* in, global int* out) { out[get_global_id(0)] = in[get_global_id(0)] + 1; }
kernel void wide(global const int8* in, global int8* out) { out[get_global_id(0)] = in[get_global_id(0)] + 1; }
kernel void paint(write_only image2d_t out) {
  write_imagei(out, (int2)(get_global_id(0), get_global_id(1)), (int4)(1));
})";

class Cases {
 public:
  explicit Cases(bool faulty) : faulty_(faulty) { program_.build(); }

  bool map_once() {
    const cl::Buffer in = wrap(x_), out = wrap(y_);
    void* mapped = faulty_ ? map(out, CL_MAP_WRITE) : nullptr;
    for (int run = 0; run < 3; ++run) add(in, out);
    if (!faulty_) mapped = map(out, CL_MAP_READ);
    const bool right = y_[9] == 1;
    unmap(out, mapped);
    return right;
  }

  bool kernel_writes_read_map() {
    const cl::Buffer in = wrap(x_), out(context_, CL_MEM_ALLOC_HOST_PTR, kBytes);
    const cl::Buffer& mapped_one = faulty_ ? out : in;
    void* mapped = map(mapped_one, CL_MAP_READ);
    add(in, out);
    unmap(mapped_one, mapped);
    return fetch(out) == 1;
  }

  bool copy_from_mapped_parent() {
    cl::Buffer whole = wrap(x_);
    const cl::Buffer part = sub_buffer(whole, kBytes / 2), out(context_, CL_MEM_READ_WRITE, kBytes);
    void* mapped = queue_.enqueueMapBuffer(whole, CL_TRUE, CL_MAP_WRITE, 0, 16);
    if (!faulty_) unmap(whole, mapped);
    queue_.enqueueCopyBuffer(part, out, 0, 0, 64);
    if (faulty_) unmap(whole, mapped);
    return fetch(out) == 0;
  }

  bool write_outside_map() {
    const cl::Buffer in = wrap(x_, CL_MEM_READ_ONLY), out = wrap(y_, CL_MEM_WRITE_ONLY);
    x_[9] = 41;
    y_[9] = 7;  // Legal: kernels only write it.
    if (!faulty_) queue_.enqueueWriteBuffer(in, CL_FALSE, 0, kBytes, x_.data());
    add(in, out);
    return fetch(out) == 42;
  }

  bool write_then_map() {
    const cl::Buffer in = wrap(x_), out = wrap(y_);
    if (faulty_) x_[9] = 41;
    void* mapped = map(in, CL_MAP_WRITE);
    if (!faulty_) x_[9] = 41;
    unmap(in, mapped);
    add(in, out);
    return fetch(out) == 42;
  }

  bool write_after_unmap() {
    const cl::Buffer in(context_, CL_MEM_ALLOC_HOST_PTR, kBytes), out = wrap(y_);
    int* mapped = map(in, CL_MAP_WRITE);
    if (!faulty_) mapped[9] = 41;
    queue_.enqueueUnmapMemObject(in, mapped);
    if (faulty_) mapped[9] = 41;
    add(in, out);
    return fetch(out) == 42;
  }

  bool write_through_read_map() {
    const cl::Buffer in = wrap(x_), out = wrap(y_);
    int* mapped = map(in, faulty_ ? CL_MAP_READ : CL_MAP_WRITE);
    mapped[9] = 41;
    unmap(in, mapped);
    add(in, out);
    return fetch(out) == 42;
  }

  bool stale_read() {
    const cl::Buffer in = wrap(x_), out = wrap(y_);
    add(in, out);
    if (!faulty_) queue_.enqueueReadBuffer(out, CL_TRUE, 0, kBytes, y_.data());
    // Reading an input that the kernel could have written, but did not, is no fault.
    return y_[9] == x_[9] + 1;  // The stale read.
  }

  bool stale_read_too_small_to_trap() {
    const cl::Buffer in = wrap(x_), out(context_, CL_MEM_USE_HOST_PTR, size_t{64}, y_.data());
    launch("add", in, out, 16);
    if (!faulty_) queue_.enqueueReadBuffer(out, CL_TRUE, 0, 64, y_.data());
    return y_[9] == 1;
  }

  bool stale_image() {
    // Each row is 16 pixels and 16 bytes of padding.
    const size_t padding = faulty_ ? 0 : 16;
    const size_t width = faulty_ ? 256 : 16;
    const cl::Image2D image(context_, CL_MEM_USE_HOST_PTR, {CL_RGBA, CL_SIGNED_INT32}, width, 4,
                            width * 16 + padding, y_.data());
    cl::Kernel paint(program_, "paint");
    paint.setArg(0, image);
    queue_.enqueueNDRangeKernel(paint, cl::NullRange, {width, 4});
    queue_.finish();
    if (faulty_) return y_[9] == 1;
    size_t pitch = 0;
    void* mapped = queue_.enqueueMapImage(image, CL_TRUE, CL_MAP_READ, {0, 0, 0}, {width, 4, 1},
                                          &pitch, nullptr);
    const bool right =
        mapped == y_.data() && pitch == 272 && y_[63] == 1 && y_[64] == 0 && y_[68] == 1;
    unmap(image, mapped);
    return right;
  }

  bool unmap_without_map() {
    const cl::Buffer buffer = wrap(x_);
    unmap(buffer, map(buffer, CL_MAP_READ));
    return !faulty_ || clEnqueueUnmapMemObject(queue_(), buffer(), x_.data(), 0, nullptr,
                                               nullptr) == CL_SUCCESS;
  }

  bool overlapping_write_maps() {
    cl::Buffer whole = wrap(x_);
    const cl::Buffer part = sub_buffer(whole, kBytes / 2);
    void* first =
        queue_.enqueueMapBuffer(whole, CL_TRUE, CL_MAP_WRITE, 0, kBytes / 2 + (faulty_ ? 4 : 0));
    unmap(part, queue_.enqueueMapBuffer(part, CL_TRUE, CL_MAP_WRITE, 0, 64));
    unmap(whole, first);
    return true;
  }

  bool overlapping_buffers() {
    const cl::Buffer first(context_, CL_MEM_USE_HOST_PTR, size_t{8192}, x_.data());
    const cl::Buffer second(context_, CL_MEM_USE_HOST_PTR, size_t{8192},
                            x_.data() + (faulty_ ? 1024 : 2048));
    launch("add", first, second, 16);
    return fetch(second) == 1;
  }

  bool misaligned_pointer() {
    const cl::Buffer in(context_, CL_MEM_USE_HOST_PTR, size_t{4096}, x_.data() + (faulty_ ? 4 : 8)),
        out = wrap(y_);
    launch("wide", in, out, 128);
    return fetch(out) == 1;
  }

  bool write_source_changed() {
    const cl::Buffer buffer(context_, CL_MEM_READ_WRITE, kBytes);
    queue_.enqueueWriteBuffer(buffer, CL_FALSE, 0, kBytes, x_.data());
    if (!faulty_) queue_.finish();
    x_[100] = 5;
    return fetch(buffer) == 0;
  }

  bool threads() {
    std::vector<std::thread> workers;
    std::atomic<bool> right{true};
    workers.reserve(4);
    for (int i = 0; i < 4; ++i)
      workers.emplace_back([&] {
        if (!Cases(faulty_).stale_read()) right = false;
      });
    for (std::thread& worker : workers) worker.join();
    return right;
  }

  // Patterns that look suspicious and are legal, or merely wasteful.
  bool idioms() {
    const cl::Buffer pinned(context_, CL_MEM_ALLOC_HOST_PTR, kBytes),
        device(context_, CL_MEM_READ_WRITE, kBytes), out = wrap(y_);
    int* staging = map(pinned, CL_MAP_WRITE);
    std::iota(staging, staging + kCount, 0);
    queue_.enqueueWriteBuffer(device, CL_FALSE, 0, kBytes, staging);
    queue_.enqueueNDRangeKernel(bound("add", device, device), cl::NullRange, kCount);
    queue_.enqueueReadBuffer(device, CL_FALSE, 0, kBytes, staging);
    queue_.enqueueWriteBuffer(out, CL_FALSE, 0, kBytes, staging);
    cl::Event mapped;
    queue_.enqueueMapBuffer(out, CL_FALSE, CL_MAP_READ | CL_MAP_WRITE, 0, kBytes, nullptr, &mapped);
    mapped.wait();
    const bool right =
        y_[9] == 10 && mapped.getInfo<CL_EVENT_COMMAND_TYPE>() == CL_COMMAND_MAP_BUFFER &&
        out.getInfo<CL_MEM_MAP_COUNT>() == 1 && out.getInfo<CL_MEM_HOST_PTR>() == y_.data() &&
        pinned.getInfo<CL_MEM_FLAGS>() == CL_MEM_ALLOC_HOST_PTR &&
        program_.getBuildInfo<CL_PROGRAM_BUILD_OPTIONS>()[0].second.empty();
    unmap(out, y_.data());
    clRetainMemObject(pinned());
    return right;
  }

  // A crash of the program's own must stay a crash while traps are set.
  bool crash() {
    const cl::Buffer in = wrap(x_), out = wrap(y_);
    add(in, out);
    volatile int* volatile nowhere = nullptr;
    return y_[9] == 1 || *nowhere == 0;
  }

 private:
  cl::Buffer wrap(zcopy::HostVector<int>& array, cl_mem_flags access = CL_MEM_READ_WRITE) const {
    return {context_, access | CL_MEM_USE_HOST_PTR, kBytes, array.data()};
  }
  static cl::Buffer sub_buffer(cl::Buffer& whole, size_t origin) {
    const cl_buffer_region region{origin, kBytes - origin};
    return whole.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region);
  }
  int* map(const cl::Buffer& buffer, cl_map_flags flags) const {
    return static_cast<int*>(queue_.enqueueMapBuffer(buffer, CL_TRUE, flags, 0, kBytes));
  }
  void unmap(const cl::Memory& object, void* mapped) const {
    queue_.enqueueUnmapMemObject(object, mapped);
    queue_.finish();
  }
  cl::Kernel bound(const char* name, const cl::Buffer& in, const cl::Buffer& out) const {
    cl::Kernel kernel(program_, name);
    kernel.setArg(0, in);
    kernel.setArg(1, out);
    return kernel;
  }
  void launch(const char* name, const cl::Buffer& in, const cl::Buffer& out, size_t items) const {
    queue_.enqueueNDRangeKernel(bound(name, in, out), cl::NullRange, items);
    queue_.finish();
  }
  void add(const cl::Buffer& in, const cl::Buffer& out) const { launch("add", in, out, kCount); }
  int fetch(const cl::Buffer& buffer) const {
    int value = -1;
    queue_.enqueueReadBuffer(buffer, CL_TRUE, 9 * sizeof(int), sizeof(int), &value);
    return value;
  }

  bool faulty_;
  zcopy::HostVector<int> x_ = zcopy::HostVector<int>(kCount);
  zcopy::HostVector<int> y_ = zcopy::HostVector<int>(kCount);
  cl::Context context_{cl::Device(zcopy::select_device(), true)};
  cl::CommandQueue queue_{context_};
  cl::Program program_{context_, kSource};
};

}  // namespace

int main(int argc, char** argv) {
#define CASE(name) \
  { #name, &Cases::name }
  const std::map<std::string, bool (Cases::*)()> cases{CASE(map_once),
                                                       CASE(kernel_writes_read_map),
                                                       CASE(copy_from_mapped_parent),
                                                       CASE(write_outside_map),
                                                       CASE(write_then_map),
                                                       CASE(write_after_unmap),
                                                       CASE(write_through_read_map),
                                                       CASE(stale_read),
                                                       CASE(stale_read_too_small_to_trap),
                                                       CASE(stale_image),
                                                       CASE(unmap_without_map),
                                                       CASE(overlapping_write_maps),
                                                       CASE(overlapping_buffers),
                                                       CASE(misaligned_pointer),
                                                       CASE(write_source_changed),
                                                       CASE(threads),
                                                       CASE(idioms),
                                                       CASE(crash)};
  if (argc != 3) return 2;
  Cases program(std::string(argv[2]) == "faulty");
  std::cout << ((program.*cases.at(argv[1]))() ? "right" : "wrong") << '\n';
}
