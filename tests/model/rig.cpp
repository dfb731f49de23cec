#include "model/rig.hpp"

#include <numeric>

namespace zcopy::model {
namespace {

// One work-item does all, so that each kernel is compiled for only one shape.
constexpr const char* kSource = R"(
kernel void observe(global const uchar* in, uint offset, uint bytes, global uchar* witness) {
  for (uint i = 0; i < bytes; ++i) witness[i] = in[offset + i];
}
kernel void fill(global uchar* out, uint offset, uint bytes, uchar first) {
  for (uint i = 0; i < bytes; ++i) out[offset + i] = first + i;
}
kernel void bump(global uchar* both, uint offset, uint bytes, uchar amount) {
  for (uint i = 0; i < bytes; ++i) both[offset + i] += amount;
})";

constexpr std::array<size_t, 3> kOrigin{};
constexpr std::array<size_t, 3> kImage{Rig::kImageWidth, Rig::kImageRows, 1};

Workspace adopt_new_queue(cl_command_queue_properties wanted) {
  const cl::Device device(test::shared_workspace().device(), true);
  return Workspace::adopt(
      cl::CommandQueue(tools::context_of(test::shared_workspace()), device,
                       wanted & device.getInfo<CL_DEVICE_QUEUE_PROPERTIES>())());
}

}  // namespace

Gates::Gates()
    : opener_([this] {
        for (std::unique_lock lock(mutex_); !stopping_;) {
          if (!deadline_) {
            changed_.wait(lock);
          } else if (const auto due = *deadline_; std::chrono::steady_clock::now() < due) {
            changed_.wait_until(lock, due);
          } else {
            open_locked();
          }
        }
      }) {}

Gates::~Gates() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  opener_.join();
}

cl::UserEvent Gates::add(const cl::Context& context) {
  const std::scoped_lock lock(mutex_);
  return closed_.emplace_back(context);
}

void Gates::open() {
  const std::scoped_lock lock(mutex_);
  open_locked();
}

// The newest opens first, so that work which lacks an ordering overtakes what it should follow.
void Gates::open_locked() {
  for (; !closed_.empty(); closed_.pop_back()) {
    closed_.back().setStatus(CL_COMPLETE);
    if (closed_.size() > 1) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  deadline_.reset();
}

bool Gates::watch(std::chrono::microseconds patience, const std::function<void()>& call) {
  std::unique_lock lock(mutex_);
  const bool any_closed = !closed_.empty();
  if (any_closed) {
    deadline_ = std::chrono::steady_clock::now() + patience;
    changed_.notify_one();
  }
  lock.unlock();
  call();
  lock.lock();
  deadline_.reset();
  return any_closed && closed_.empty();
}

Rig& Rig::instance() {
  static auto* const rig = new Rig;
  return *rig;
}

Rig::Rig()
    : in_order(adopt_new_queue(0)),
      out_of_order(adopt_new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)) {
  for (const Workspace* workspace : {&in_order, &other_context}) {
    programs_[workspace->context()] = tools::build_program(*workspace, kSource);
  }
}

// An event orders the launches, since a barrier would hide one that zcopy has left out.
template <class Enqueue>
void Rig::after_last(const cl::CommandQueue& queue, Enqueue enqueue) {
  cl::Event& last = last_launch_[queue()];
  std::vector<cl::Event> after;
  if (last() != nullptr) after.push_back(last);
  enqueue(&after, &last);
}

// A new kernel each time: NVIDIA's driver cannot switch an argument between a cl_mem and a pointer.
void Rig::launch(const cl::CommandQueue& queue, const char* name, const Argument& memory,
                 size_t bytes, const std::function<void(cl::Kernel&)>& set_last) {
  cl::Kernel kernel(programs_.at(queue.getInfo<CL_QUEUE_CONTEXT>()()), name);
  memory.set(kernel(), 0);
  kernel.setArg(1, static_cast<cl_uint>(memory.offset));
  kernel.setArg(2, static_cast<cl_uint>(bytes));
  set_last(kernel);
  after_last(queue, [&](auto* after, cl::Event* done) {
    queue.enqueueNDRangeKernel(kernel, cl::NullRange, 1, 1, after, done);
  });
}

void Rig::observe(const cl::CommandQueue& queue, const Argument& in, const cl::Buffer& witness,
                  size_t bytes) {
  if (in.image == nullptr) {
    return launch(queue, "observe", in, bytes, [&](auto& kernel) { kernel.setArg(3, witness); });
  }
  after_last(queue, [&](auto* after, cl::Event* done) {
    queue.enqueueCopyImageToBuffer(cl::Image2D(in.image, true), witness, kOrigin, kImage, 0, after,
                                   done);
  });
}

void Rig::fill(const cl::CommandQueue& queue, const Argument& out, size_t bytes, uint8_t first) {
  if (out.image == nullptr) {
    return launch(queue, "fill", out, bytes, [&](auto& kernel) { kernel.setArg(3, first); });
  }
  Bytes pixels(bytes);
  std::iota(pixels.begin(), pixels.end(), first);
  const cl::Buffer source(queue.getInfo<CL_QUEUE_CONTEXT>(), CL_MEM_COPY_HOST_PTR, bytes,
                          pixels.data());
  after_last(queue, [&](auto* after, cl::Event* done) {
    queue.enqueueCopyBufferToImage(source, cl::Image2D(out.image, true), 0, kOrigin, kImage, after,
                                   done);
  });
}

void Rig::bump(const cl::CommandQueue& queue, const Argument& both, size_t bytes) {
  launch(queue, "bump", both, bytes, [](auto& kernel) { kernel.setArg(3, uint8_t{1}); });
}

}  // namespace zcopy::model
