// Loops for the adviser. `advise_cases NAME before` makes a needless copy, and `advise_cases NAME
// after` has the advised change. Each prints its loop's seconds, and exits with 1 if it is wrong.
#include <sys/mman.h>

#include <chrono>
#include <iostream>

#include "cases.hpp"

namespace {

constexpr size_t kItems = 4 << 20;
constexpr size_t kSize = kItems * sizeof(int);
constexpr int kSteps = 24;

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
      queue_.enqueueReadBuffer(sums, CL_FALSE, 0, kSize, out_.data());
      queue_.enqueueWriteBuffer(device_in_, CL_FALSE, 0, kSize, out_.data());
      add(device_in_, device_in_);
      return fetch(device_in_) == 2;
    });
    // As a worker of a pool ends.
    std::_Exit(right ? 0 : 1);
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
    const cl::Buffer warm = wrap(x_);
    add(warm, warm);
    bool right = true;
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kSteps; ++i) right &= step(i);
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
  const CaseTable loops{CASE(Loops, copies),
                        CASE(Loops, pageable),
                        CASE(Loops, same_weights),
                        CASE(Loops, unread_results),
                        CASE(Loops, needed_transfers),
                        CASE(Loops, skewed_wrap),
                        CASE(Loops, unchanged_behaviour)};
  if (argc != 3) return 2;
  return loops.at(argv[1])(std::string(argv[2]) == "before") ? 0 : 1;
}
