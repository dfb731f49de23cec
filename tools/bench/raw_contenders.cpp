// The step in hand-written OpenCL.
#include "bench/contender.hpp"

namespace zcopy::bench {
namespace {

// Which of a step's commands block. The fastest differs by driver and by memory.
enum class Blocking { kNone, kRead, kBoth };

// Write and read commands, to plain device buffers or on the wrapped pointers themselves.
class Commands : public OnArrays {
 public:
  Commands(const Workload& work, bool wrapped, Blocking blocking = Blocking::kNone)
      : OnArrays(work),
        work_(work),
        queue_(work.rig.queue),
        blocking_(blocking),
        device_in_(buffer(input_flag(work.rig), in_, wrapped)),
        device_out_(buffer(CL_MEM_READ_WRITE, out_, wrapped)) {}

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

  size_t out_bytes() const { return out_.size() * sizeof(float); }

  void upload() {
    const cl_bool blocks = blocking_ == Blocking::kBoth ? CL_TRUE : CL_FALSE;
    queue_.enqueueWriteBuffer(device_in_, blocks, 0, bytes(), in_.data());
  }
  void compute() { work_.launch(device_in_(), device_out_()); }
  void download() {
    const cl_bool blocks = blocking_ != Blocking::kNone ? CL_TRUE : CL_FALSE;
    queue_.enqueueReadBuffer(device_out_, blocks, 0, out_bytes(), out_.data());
    if (blocks == CL_FALSE) queue_.finish();
  }

  cl::Buffer buffer(cl_mem_flags flags, std::vector<float>& array, bool wrapped) const {
    const size_t size = array.size() * sizeof(float);
    if (!wrapped) return {work_.rig.context, flags, size};
    return {work_.rig.context, flags | CL_MEM_USE_HOST_PTR, size, array.data()};
  }

  const Workload& work_;
  const cl::CommandQueue& queue_;
  Blocking blocking_;
  cl::Buffer device_in_;
  cl::Buffer device_out_;
};

// The floor: the data is on the device already, and stays there.
class KernelAlone final : public Commands {
 public:
  explicit KernelAlone(const Workload& work) : Commands(work, true) {}

  void step() override {
    compute();
    queue_.finish();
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
  explicit Maps(const Workload& work) : Commands(work, true) { map(); }
  ~Maps() override {
    clEnqueueUnmapMemObject(queue_(), device_in_(), mapped_in_, 0, nullptr, nullptr);
    clEnqueueUnmapMemObject(queue_(), device_out_(), mapped_out_, 0, nullptr, nullptr);
    clFinish(queue_());
  }

  void step() override {
    queue_.enqueueUnmapMemObject(device_in_, mapped_in_);
    queue_.enqueueUnmapMemObject(device_out_, mapped_out_);
    compute();
    map();
  }

 private:
  void map() {
    mapped_in_ =
        queue_.enqueueMapBuffer(device_in_, CL_FALSE, CL_MAP_WRITE_INVALIDATE_REGION, 0, bytes());
    mapped_out_ = queue_.enqueueMapBuffer(device_out_, CL_FALSE, CL_MAP_READ, 0, out_bytes());
    queue_.finish();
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

std::vector<Entry> command_entries(const char* name, bool wrapped) {
  std::vector<Entry> forms;
  for (const auto& [blocking, form] : {std::pair(Blocking::kNone, "read, then clFinish"),
                                       std::pair(Blocking::kRead, "blocking read"),
                                       std::pair(Blocking::kBoth, "blocking write and read")}) {
    forms.push_back(entry<Commands>(name, wrapped, blocking));
    forms.back().form = form;
  }
  return forms;
}

}  // namespace

std::vector<Entry> plain_entries() { return command_entries(kWriteAndRead, false); }

std::vector<Entry> raw_entries() {
  std::vector<Entry> entries = command_entries("raw wrapped, commands", true);
  entries.insert(entries.begin(), entry<KernelAlone>(kKernelAlone));
  entries.push_back(entry<Maps>("raw wrapped, maps"));
  return entries;
}

Entry hand_pipeline_entry() { return pointwise_entry<HandPipeline>("raw pipeline, pinned"); }

}  // namespace zcopy::bench
