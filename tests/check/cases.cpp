// Small raw OpenCL programs for the checker. `check_cases NAME faulty` has a bug, and
// `check_cases NAME fixed` is its corrected twin. Each prints "right" or "wrong" for its result.
// With no arguments it lists the names.
#include <csignal>
#include <fstream>
#include <iostream>
#include <numeric>
#include <thread>

#include "cases.hpp"

namespace {

class Cases : CaseSetup {
 public:
  using CaseSetup::CaseSetup;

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
    add(whole, out);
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
    mapped[9] = 41;
    queue_.enqueueUnmapMemObject(in, mapped);
    if (faulty_) mapped[kCount / 2] = 41;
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

  bool stale_read_within_a_page() {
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
    add(buffer, buffer);
    unmap(buffer, map(buffer, CL_MAP_READ));
    return !faulty_ || clEnqueueUnmapMemObject(queue_(), buffer(), x_.data(), 0, nullptr,
                                               nullptr) == CL_SUCCESS;
  }

  bool overlapping_write_maps() {
    cl::Buffer whole = wrap(x_);
    const cl::Buffer part = sub_buffer(whole, kBytes / 2);
    add(whole, whole);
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
    const cl::Buffer in(context_, CL_MEM_USE_HOST_PTR, size_t{4096}, x_.data() + (faulty_ ? 1 : 2)),
        out = wrap(y_);
    launch("wide", in, out, 128);
    return fetch(out) == 1;
  }

  bool write_source_changed() {
    const cl::Buffer buffer(context_, CL_MEM_READ_WRITE, kBytes);
    queue_.enqueueWriteBuffer(buffer, CL_FALSE, 0, kBytes, x_.data());
    if (!faulty_) queue_.finish();
    x_[100] = 5;
    add(buffer, buffer);
    return fetch(buffer) == 1;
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

  // The write's source is not there until the gate opens.
  bool relay_through_host() {
    const cl::Buffer first(context_, CL_MEM_READ_WRITE, kBytes), second = wrap(y_);
    add(wrap(x_), first);
    cl::UserEvent gate(context_);
    const std::vector<cl::Event> gates{gate};
    queue_.enqueueReadBuffer(first, CL_FALSE, 0, kBytes, y_.data(), &gates);
    queue_.enqueueWriteBuffer(second, CL_FALSE, 0, kBytes, y_.data());
    gate.setStatus(CL_COMPLETE);
    return fetch(second) == 1;
  }

  // The kernel could have written its input, but did not.
  bool reread_input() {
    const cl::Buffer in = wrap(x_), out = wrap(y_);
    int* mapped = map(in, CL_MAP_WRITE);
    std::fill_n(mapped, kCount, 5);
    unmap(in, mapped);
    add(in, out);
    return x_[kCount / 2] == 5 && fetch(out) == 6;
  }

  // The results are not wanted, and the next input comes from a file, on a thread with no signals.
  bool refill_from_file() {
    const cl::Buffer data = wrap(y_);
    bool right = true;
    for (const bool by_system : {true, false}) {
      add(data, data);
      std::thread([&] {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        auto* bytes = reinterpret_cast<char*>(y_.data());
        if (by_system) right = !std::ifstream("/dev/zero").read(bytes, kBytes).fail();
        if (!by_system) std::ranges::fill(y_, 0);
      }).join();
      queue_.enqueueWriteBuffer(data, CL_TRUE, 0, kBytes, y_.data());
    }
    return right && fetch(data) == 0;
  }

  bool stale_results_saved() {
    const cl::Buffer in = wrap(x_), out = wrap(y_);
    add(in, out);
    if (!faulty_) queue_.enqueueReadBuffer(out, CL_TRUE, 0, kBytes, y_.data());
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
    return std::fwrite(y_.data(), 1, kBytes, file.get()) == kBytes;
  }

  // A crash of the program's own must stay a crash while traps are set.
  bool crash() {
    const cl::Buffer in = wrap(x_), out = wrap(y_);
    add(in, out);
    volatile int* volatile nowhere = nullptr;
    return y_[9] + *nowhere == 0;
  }
};

}  // namespace

int main(int argc, char** argv) {
  CaseTable cases{CASE(Cases, map_once),
                  CASE(Cases, kernel_writes_read_map),
                  CASE(Cases, copy_from_mapped_parent),
                  CASE(Cases, write_outside_map),
                  CASE(Cases, write_then_map),
                  CASE(Cases, write_after_unmap),
                  CASE(Cases, write_through_read_map),
                  CASE(Cases, stale_read),
                  CASE(Cases, stale_read_within_a_page),
                  CASE(Cases, stale_image),
                  CASE(Cases, unmap_without_map),
                  CASE(Cases, overlapping_write_maps),
                  CASE(Cases, overlapping_buffers),
                  CASE(Cases, misaligned_pointer),
                  CASE(Cases, write_source_changed),
                  CASE(Cases, relay_through_host),
                  CASE(Cases, reread_input),
                  CASE(Cases, refill_from_file),
                  CASE(Cases, stale_results_saved),
                  CASE(Cases, threads),
                  CASE(Cases, idioms),
                  CASE(Cases, crash)};
  for (CaseTable more : {device_cases(), kernel_cases(), process_cases(), runtime_cases()})
    cases.merge(more);
  if (argc != 3) {
    for (const auto& [name, run] : cases) std::cout << name << '\n';
    return argc == 1 ? 0 : 2;
  }
  std::cout << (cases.at(argv[1])(std::string(argv[2]) == "faulty") ? "right" : "wrong") << '\n';
}
