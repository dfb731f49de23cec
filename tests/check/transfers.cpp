// Loops for the adviser. `advise_cases NAME before` wastes something, and `advise_cases NAME after`
// has the advised change. Each prints its loop's seconds, and exits with 1 if it is wrong.
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <iostream>

#include "cases.hpp"

namespace {

constexpr size_t kItems = 4 << 20;
constexpr size_t kSize = kItems * sizeof(int);
constexpr int kSteps = 24;
constexpr int kManyLaunches = 1'000'000;

class Loops : CaseSetup {
 public:
  using CaseSetup::CaseSetup;

  bool copies() {
    if (!faulty_) return mapped_steps(0);
    return steps([&](int step) {
      in_[9] = step;
      queue_.enqueueWriteBuffer(device_in_, CL_TRUE, 0, kSize, in_.data());
      add(device_in_, device_out_);
      queue_.enqueueReadBuffer(device_out_, CL_TRUE, 0, kSize, out_.data());
      return out_[9] == step + 1;
    });
  }

  bool pageable() {
    if (faulty_) return copies();
    const cl::Buffer pinned(context_, CL_MEM_ALLOC_HOST_PTR, 2 * kSize);
    auto* host = static_cast<int*>(
        queue_.enqueueMapBuffer(pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, 2 * kSize));
    std::memset(host, 0, 2 * kSize);
    const bool right = steps([&](int step) {
      host[9] = step;
      queue_.enqueueWriteBuffer(device_in_, CL_TRUE, 0, kSize, host);
      add(device_in_, device_out_);
      queue_.enqueueReadBuffer(device_out_, CL_TRUE, 0, kSize, host + kItems);
      return host[kItems + 9] == step + 1;
    });
    unmap(pinned, host);
    return right;
  }

  bool same_weights() {
    return steps([&](int step) {
      if (faulty_ || step == 0)
        queue_.enqueueWriteBuffer(device_in_, CL_FALSE, 0, kSize, in_.data());
      add(device_in_, device_out_);
      return fetch(device_out_) == 1;
    });
  }

  bool unread_results() {
    queue_.enqueueFillBuffer(device_out_, 0, 0, kSize);
    return steps([&](int step) {
      add(device_out_, device_out_);
      const bool is_last = step == kSteps - 1;
      if (faulty_ || is_last) queue_.enqueueReadBuffer(device_out_, CL_TRUE, 0, kSize, out_.data());
      return !is_last || out_[9] == kSteps;
    });
  }

  // Each of these looks needless, and is not.
  bool needed_transfers() {
    void* shared = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const bool right = steps([&](int) {
      const cl::Buffer sums(context_, CL_MEM_COPY_HOST_PTR, kSize, in_.data());
      add(sums, sums);
      queue_.enqueueReadBuffer(sums, CL_TRUE, 0, kSize, shared);
      queue_.enqueueReadBuffer(sums, CL_TRUE, 0, kSize, out_.data());
      ++out_[kItems / 3];
      queue_.enqueueWriteBuffer(device_in_, CL_FALSE, 0, kSize, out_.data());
      add(device_in_, device_in_);
      return fetch(device_in_) == 2;
    });
    // As a worker of a pool ends.
    std::_Exit(right ? 0 : 1);
  }

  bool round_trip() { return through_host(CL_TRUE); }
  bool unseen_round_trip() { return through_host(CL_FALSE); }

  bool read_through_write_map() {
    queue_.enqueueFillBuffer(device_out_, 0, 0, kSize);
    return steps([&](int step) {
      add(device_out_, device_out_);
      auto* mapped = static_cast<int*>(queue_.enqueueMapBuffer(
          device_out_, CL_TRUE, faulty_ ? CL_MAP_READ | CL_MAP_WRITE : CL_MAP_READ, 0, kSize));
      const bool right = mapped[9] == step + 1;
      unmap(device_out_, mapped);
      return right;
    });
  }

  bool fresh_pages() {
    queue_.enqueueFillBuffer(device_out_, 0, 0, kSize);
    return steps([&](int step) {
      add(device_out_, device_out_);
      void* fresh =
          mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      int* results = faulty_ ? static_cast<int*>(fresh) : out_.data();
      queue_.enqueueReadBuffer(device_out_, CL_TRUE, 0, kSize, results);
      const bool right = results[9] == step + 1;
      munmap(fresh, kSize);
      return right;
    });
  }

  bool waits() { return launches(10 * kSteps, faulty_ ? 1 : 10 * kSteps); }

  // Each wait gives the host its memory, orders two queues, or is for a kernel's time.
  bool needed_waits() {
    const cl::CommandQueue first(context_), second(context_);
    const cl::CommandQueue profiled(context_, CL_QUEUE_PROFILING_ENABLE);
    const cl::Buffer wrapped = wrap(y_), passed = filled(0), timed = filled(0), fetched = filled(0);
    const auto add_on = [&](const cl::CommandQueue& queue, const cl::Buffer& buffer) {
      cl::Event event;
      queue.enqueueNDRangeKernel(bound("add", buffer, buffer), cl::NullRange, 16, cl::NullRange,
                                 nullptr, &event);
      return event;
    };
    return steps([&](int step) {
      add_on(queue_, wrapped);
      queue_.finish();
      int result = 0;
      add_on(queue_, fetched);
      queue_.enqueueReadBuffer(fetched, CL_FALSE, 0, sizeof result, &result);
      queue_.finish();
      add_on(first, passed);
      first.finish();
      add_on(second, passed);
      second.finish();
      const cl::Event event = add_on(profiled, timed);
      event.wait();
      return event.getProfilingInfo<CL_PROFILING_COMMAND_END>() > 0 && result == step + 1;
    });
  }

  // With `after`, steps take turns on two queues.
  bool serial_steps() {
    const cl::Buffer pinned(context_, CL_MEM_ALLOC_HOST_PTR, 2 * kSize);
    auto* host = static_cast<int*>(
        queue_.enqueueMapBuffer(pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, 2 * kSize));
    std::memset(host, 0, 2 * kSize);
    cl::Kernel slow(built("kernel void slow(global int* x) { int v = x[get_global_id(0)];"
                          "for (int i = 0; i < 200000; ++i) v = v * v + i;"
                          "x[get_global_id(0)] = v; }"),
                    "slow");
    const std::array queues{cl::CommandQueue(context_), cl::CommandQueue(context_)};
    const std::array buffers{device_in_, device_out_};
    const bool right = steps([&](int step) {
      const size_t slot = faulty_ ? 0 : step % 2;
      queues.at(slot).finish();
      host[slot * kItems + 99] = step;
      queues.at(slot).enqueueWriteBuffer(buffers.at(slot), CL_FALSE, 0, kSize,
                                         host + slot * kItems);
      slow.setArg(0, buffers.at(slot));
      queues.at(slot).enqueueNDRangeKernel(slow, cl::NullRange, 8);
      queues.at(slot).flush();
      if (step == kSteps - 1) std::ranges::for_each(queues, &cl::CommandQueue::finish);
      return true;
    });
    unmap(pinned, host);
    return right;
  }

  // These two are the adviser's worst cases: kernels that do next to nothing.
  bool many_launches() { return launches(kManyLaunches, faulty_ ? 1000 : 10); }

  bool many_steps() {
    const cl::Buffer buffer = filled(0);
    const cl::Kernel kernel = bound("add", buffer, buffer);
    return steps([&](int) {
      for (int value = 0; value < 4000; ++value) {
        int result = 0;
        queue_.enqueueWriteBuffer(buffer, CL_FALSE, 0, sizeof value, &value);
        queue_.enqueueNDRangeKernel(kernel, cl::NullRange, 16);
        queue_.enqueueReadBuffer(buffer, CL_TRUE, 0, sizeof result, &result);
        if (result != value + 1) return false;
      }
      return true;
    });
  }

  // What `copies` is advised to do, with all that zcopy measures on the way.
  bool on_zcopy() {
    const zcopy::Workspace workspace = zcopy::Workspace::adopt(queue_());
    zcopy::Io io(workspace);
    io.set_input("x", in_);
    io.set_output("y", out_);
    const cl::Kernel kernel(program_, "add");
    const auto launch = [&](const zcopy::Run& run) {
      zcopy::tools::launch(queue_(), kernel, 1024, run["x"], run["y"]);
    };
    if (faulty_) {
      io.tune(launch);
      io.set_placements({{"x", ZCOPY_IN_PLACE}, {"y", ZCOPY_IN_PLACE}});
    }
    return steps([&](int step) {
      in_[9] = step;
      io.run(launch);
      return out_[9] == step + 1;
    });
  }

  bool skewed_wrap() { return mapped_steps(faulty_ ? 4 : 0); }

  // The adviser makes every queue profile, and waits before a blocking transfer.
  bool unchanged_behaviour() {
    cl::UserEvent gate(context_);
    const std::vector<cl::Event> gates{gate};
    cl::Event written;
    for (int i = 0; i < 2; ++i)
      queue_.enqueueWriteBuffer(device_in_, CL_FALSE, 0, kSize, in_.data(), &gates, &written);
    gate.setStatus(CL_COMPLETE);
    written.wait();
    cl_ulong time = 0;
    return queue_.getInfo<CL_QUEUE_PROPERTIES>() == 0 &&
           clGetEventProfilingInfo(written(), CL_PROFILING_COMMAND_END, sizeof time, &time,
                                   nullptr) == CL_PROFILING_INFO_NOT_AVAILABLE;
  }

 private:
  // A small kernel keeps its own variation out of the loop's time.
  void add(const cl::Buffer& in, const cl::Buffer& out) const { launch("add", in, out, 1024); }

  bool through_host(cl_bool blocks) {
    queue_.enqueueFillBuffer(device_in_, 0, 0, kSize);
    return steps([&](int step) {
      add(device_in_, device_out_);
      if (faulty_) {
        queue_.enqueueReadBuffer(device_out_, blocks, 0, kSize, out_.data());
        queue_.enqueueWriteBuffer(device_in_, CL_TRUE, 0, kSize, out_.data());
      } else {
        std::swap(device_in_, device_out_);
      }
      return fetch(device_in_) == step + 1;
    });
  }

  bool launches(int count, int between_waits) {
    const cl::Buffer buffer = filled(0);
    cl::Kernel kernel(program_, "add");
    return timed([&] {
      for (int i = 1; i <= count; ++i) {
        kernel.setArg(0, buffer);
        kernel.setArg(1, buffer);
        queue_.enqueueNDRangeKernel(kernel, cl::NullRange, 16);
        if (i % between_waits == 0) queue_.finish();
      }
      return fetch(buffer) == count;
    });
  }

  bool mapped_steps(size_t skew) {
    const size_t bytes = skew == 0 ? kSize : kSize - 4096;
    const cl::Buffer in(context_, CL_MEM_USE_HOST_PTR, bytes, in_.data() + skew);
    const cl::Buffer out(context_, CL_MEM_USE_HOST_PTR, bytes, out_.data() + skew);
    return steps([&](int step) {
      void* mapped = queue_.enqueueMapBuffer(in, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0, bytes);
      in_[skew + 9] = step;
      unmap(in, mapped);
      add(in, out);
      mapped = queue_.enqueueMapBuffer(out, CL_TRUE, CL_MAP_READ, 0, bytes);
      const bool right = out_[skew + 9] == step + 1;
      unmap(out, mapped);
      return right;
    });
  }

  bool steps(const std::function<bool(int)>& step) {
    return timed([&] {
      bool right = true;
      for (int i = 0; i < kSteps; ++i) right &= step(i);
      return right;
    });
  }

  bool timed(const std::function<bool()>& loop) {
    const cl::Buffer warm = wrap(x_);
    add(warm, warm);
    const auto start = std::chrono::steady_clock::now();
    const bool right = loop();
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    std::cout << took.count() << " s on "
              << context_.getInfo<CL_CONTEXT_DEVICES>()[0].getInfo<CL_DEVICE_NAME>() << '\n';
    return right;
  }

  zcopy::HostVector<int> in_ = zcopy::HostVector<int>(kItems);
  zcopy::HostVector<int> out_ = zcopy::HostVector<int>(kItems);
  cl::Buffer device_in_{context_, CL_MEM_READ_WRITE, kSize};
  cl::Buffer device_out_{context_, CL_MEM_READ_WRITE, kSize};
};

}  // namespace

int main(int argc, char** argv) {
  CaseTable loops{CASE(Loops, copies),
                  CASE(Loops, pageable),
                  CASE(Loops, same_weights),
                  CASE(Loops, unread_results),
                  CASE(Loops, needed_transfers),
                  CASE(Loops, round_trip),
                  CASE(Loops, unseen_round_trip),
                  CASE(Loops, read_through_write_map),
                  CASE(Loops, fresh_pages),
                  CASE(Loops, waits),
                  CASE(Loops, needed_waits),
                  CASE(Loops, serial_steps),
                  CASE(Loops, many_launches),
                  CASE(Loops, many_steps),
                  CASE(Loops, on_zcopy),
                  CASE(Loops, skewed_wrap),

                  CASE(Loops, unchanged_behaviour)};
  loops.merge(harmless_cases());
  loops.merge(memory_cases());
  if (argc != 3) return 2;
  return loops.at(argv[1])(std::string(argv[2]) == "before") ? 0 : 1;
}
