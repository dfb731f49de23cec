// The step in hand-written OpenCL.
#include "bench/step.hpp"

namespace zcopy::bench {
namespace {

// Write and read commands, to plain device buffers or on the wrapped pointers themselves.
class Commands : public OnArrays {
 public:
  Commands(const Rig& rig, size_t count, bool wrapped)
      : OnArrays(count),
        rig_(rig),
        device_in_(buffer(input_flag(rig), wrapped ? in_.data() : nullptr)),
        device_out_(buffer(CL_MEM_WRITE_ONLY, wrapped ? out_.data() : nullptr)) {}

  void step() override {
    upload();
    compute();
    download();
  }

 protected:
  // Intel's CPU runtime copies read-only memory from malloc, and no other.
  static cl_mem_flags input_flag(const Rig& rig) {
    const auto type = cl::Device(rig.workspace.device(), true).getInfo<CL_DEVICE_TYPE>();
    return (type & CL_DEVICE_TYPE_CPU) != 0 ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
  }

  void upload() { rig_.queue.enqueueWriteBuffer(device_in_, CL_FALSE, 0, bytes(), in_.data()); }
  void compute() { rig_.add_one(device_in_(), device_out_(), count()); }
  void download() {
    rig_.queue.enqueueReadBuffer(device_out_, CL_FALSE, 0, bytes(), out_.data());
    rig_.queue.finish();
  }

  cl::Buffer buffer(cl_mem_flags flags, float* host) const {
    return {rig_.context, host != nullptr ? flags | CL_MEM_USE_HOST_PTR : flags, bytes(), host};
  }

  const Rig& rig_;
  cl::Buffer device_in_;
  cl::Buffer device_out_;
};

// The floor: the data is on the device already, and stays there.
class KernelAlone final : public Commands {
 public:
  KernelAlone(const Rig& rig, size_t count) : Commands(rig, count, true) {}

  void step() override {
    compute();
    rig_.queue.finish();
  }
  void write_input(const std::function<void(std::span<float>)>& write) override {
    write(in_);
    upload();
  }
  void read_output(const std::function<void(std::span<const float>)>& read) override {
    download();
    read(out_);
  }
};

// Both buffers stay mapped between steps: the input with an invalidating map, the output for
// reading. A real program would have to rewrite all of the input for every step.
class Maps final : public Commands {
 public:
  Maps(const Rig& rig, size_t count) : Commands(rig, count, true) { map(); }
  ~Maps() override {
    clEnqueueUnmapMemObject(rig_.queue(), device_in_(), mapped_in_, 0, nullptr, nullptr);
    clEnqueueUnmapMemObject(rig_.queue(), device_out_(), mapped_out_, 0, nullptr, nullptr);
    clFinish(rig_.queue());
  }

  void step() override {
    rig_.queue.enqueueUnmapMemObject(device_in_, mapped_in_);
    rig_.queue.enqueueUnmapMemObject(device_out_, mapped_out_);
    compute();
    map();
  }

 private:
  void map() {
    mapped_in_ = rig_.queue.enqueueMapBuffer(device_in_, CL_FALSE, CL_MAP_WRITE_INVALIDATE_REGION,
                                             0, bytes());
    mapped_out_ = rig_.queue.enqueueMapBuffer(device_out_, CL_FALSE, CL_MAP_READ, 0, bytes());
    rig_.queue.finish();
  }

  void* mapped_in_ = nullptr;
  void* mapped_out_ = nullptr;
};

// Chunks of 4 MiB go round three queues, from and to pinned memory, with one wait at the end.
class HandPipeline final : public Contender {
 public:
  HandPipeline(const Rig& rig, size_t count) : rig_(rig), count_(count), in_(pin(0)), out_(pin(1)) {
    const cl::Device device(rig.workspace.device(), true);
    const size_t bytes = std::min(count, kChunk) * sizeof(float);
    for (Lane& lane : lanes_) {
      lane = {{rig.context, device},
              {rig.context, CL_MEM_READ_ONLY, bytes},
              {rig.context, CL_MEM_WRITE_ONLY, bytes}};
    }
  }
  ~HandPipeline() override {
    clEnqueueUnmapMemObject(rig_.queue(), pinned_[0](), in_, 0, nullptr, nullptr);
    clEnqueueUnmapMemObject(rig_.queue(), pinned_[1](), out_, 0, nullptr, nullptr);
    clFinish(rig_.queue());
  }

  void step() override {
    for (size_t first = 0; first < count_; first += kChunk) {
      const Lane& lane = lanes_[first / kChunk % lanes_.size()];
      const size_t count = std::min(kChunk, count_ - first);
      lane.queue.enqueueWriteBuffer(lane.in, CL_FALSE, 0, count * sizeof(float), in_ + first);
      rig_.add_one(lane.in(), lane.out(), count, lane.queue());
      lane.queue.enqueueReadBuffer(lane.out, CL_FALSE, 0, count * sizeof(float), out_ + first);
      lane.queue.flush();
    }
    for (const Lane& lane : lanes_) lane.queue.finish();
  }
  void write_input(const std::function<void(std::span<float>)>& write) override {
    write({in_, count_});
  }
  void read_output(const std::function<void(std::span<const float>)>& read) override {
    read({out_, count_});
  }

 private:
  static constexpr size_t kChunk = size_t{1} << 20;
  struct Lane {
    cl::CommandQueue queue;
    cl::Buffer in;
    cl::Buffer out;
  };

  float* pin(size_t which) {
    const size_t bytes = count_ * sizeof(float);
    pinned_[which] = cl::Buffer(rig_.context, CL_MEM_ALLOC_HOST_PTR, bytes);
    return static_cast<float*>(
        rig_.queue.enqueueMapBuffer(pinned_[which], CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes));
  }

  const Rig& rig_;
  size_t count_;
  std::array<cl::Buffer, 2> pinned_;
  float* in_;
  float* out_;
  std::array<Lane, 3> lanes_;
};

}  // namespace

std::vector<Entry> raw_entries() {
  return {entry<KernelAlone>(kKernelAlone), entry<Commands>(kWriteAndRead, false),
          entry<Commands>("raw wrapped, commands", true), entry<Maps>("raw wrapped, maps"),
          entry<HandPipeline>("raw pipeline, pinned")};
}

}  // namespace zcopy::bench
