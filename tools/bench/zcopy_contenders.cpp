// The step through zcopy.
#include <optional>

#include "bench/step.hpp"

namespace zcopy::bench {
namespace {

class Wrapped final : public OnArrays {
 public:
  Wrapped(const Rig& rig, size_t count, bool rebinds)
      : OnArrays(count), rig_(rig), io_(rig.workspace), rebinds_(rebinds) {
    bind();
  }

  void step() override {
    // The arrays are not registered, so the same pointer bound again is a fresh one.
    if (rebinds_) bind();
    io_.run([&](const Run& run) { rig_.add_one(run["in"], run["out"], count()); });
  }
  std::string placement() override { return zcopy_placement_name(io_.placement("out").placement); }

 private:
  void bind() {
    io_.set_input("in", in_);
    io_.set_output("out", out_);
  }

  const Rig& rig_;
  Io io_;
  bool rebinds_;
};

class HostAllocated final : public Contender {
 public:
  HostAllocated(const Rig& rig, size_t count)
      : rig_(rig), in_(count), out_(count), io_(rig.workspace) {
    io_.set_input("in", in_);
    io_.set_output("out", out_);
  }

  void step() override {
    io_.run([&](const Run& run) { rig_.add_one(run["in"], run["out"], in_.size()); });
  }
  void write_input(const std::function<void(std::span<float>)>& write) override { write(in_); }
  void read_output(const std::function<void(std::span<const float>)>& read) override { read(out_); }
  std::string placement() override { return zcopy_placement_name(io_.placement("out").placement); }

 private:
  const Rig& rig_;
  HostVector<float> in_;
  HostVector<float> out_;
  Io io_;
};

void run_pipeline(const Rig& rig, Pipeline& pipeline,
                  const std::vector<zcopy_pipeline_array>& arrays, size_t count) {
  pipeline.run(arrays, count, [&](const zcopy_chunk& chunk) {
    rig.add_one(chunk.mems[0], chunk.mems[1], chunk.items, chunk.queue);
  });
}

class Pipelined final : public OnArrays {
 public:
  Pipelined(const Rig& rig, size_t count, bool wraps)
      : OnArrays(count),
        rig_(rig),
        pipeline_(rig.workspace),
        arrays_{input(in_.data()), output(out_.data())} {
    if (!wraps) return;
    wrapped_in_ = Buffer::wrap(rig.workspace, in_, ZCOPY_READ);
    wrapped_out_ = Buffer::wrap(rig.workspace, out_, ZCOPY_OVERWRITE);
    arrays_ = {input<float>(wrapped_in_), output<float>(wrapped_out_)};
    // The first run makes the buffers the host's.
    step();
  }

  void step() override { run_pipeline(rig_, pipeline_, arrays_, count()); }

 private:
  const Rig& rig_;
  Buffer wrapped_in_;
  Buffer wrapped_out_;
  Pipeline pipeline_;
  std::vector<zcopy_pipeline_array> arrays_;
};

// The user's arrays through system SVM, which needs no hand-over but gives no cl_mem.
class SystemSvm final : public OnArrays {
 public:
  SystemSvm(const Rig& rig, size_t count)
      : OnArrays(count),
        rig_(rig),
        input_(Buffer::wrap(rig.workspace, in_, ZCOPY_READ, BufferOptions(ZCOPY_ROUTE_SVM_SYSTEM))),
        output_(Buffer::wrap(rig.workspace, out_, ZCOPY_OVERWRITE,
                             BufferOptions(ZCOPY_ROUTE_SVM_SYSTEM))),
        io_(rig.workspace) {
    io_.set_input("in", input_);
    io_.set_output("out", output_);
  }

  void step() override {
    io_.run([&](const Run& run) {
      run.set_kernel_arg("in", rig_.kernel(), 0);
      run.set_kernel_arg("out", rig_.kernel(), 1);
      rig_.queue.enqueueNDRangeKernel(rig_.kernel, cl::NullRange, count());
    });
  }
  std::string placement() override { return zcopy_placement_name(output_.placement()); }

 private:
  const Rig& rig_;
  Buffer input_;
  Buffer output_;
  Io io_;
};

std::unique_ptr<Contender> make_system_svm(const Rig& rig, size_t count) {
  if (!rig.workspace.has_route(ZCOPY_ROUTE_SVM_SYSTEM)) return nullptr;
  return std::make_unique<SystemSvm>(rig, count);
}

class Allocated final : public Contender {
 public:
  Allocated(const Rig& rig, size_t count, bool pipelined)
      : rig_(rig),
        count_(count),
        in_(allocate(ZCOPY_READ, pipelined ? ZCOPY_USE_GENERAL : ZCOPY_USE_STREAMED)),
        out_(allocate(ZCOPY_OVERWRITE, pipelined ? ZCOPY_USE_GENERAL : ZCOPY_USE_READ_BACK)),
        io_(rig.workspace) {
    io_.set_input("in", in_);
    io_.set_output("out", out_);
    if (pipelined) pipeline_.emplace(rig.workspace);
  }

  void step() override {
    if (pipeline_)
      return run_pipeline(rig_, *pipeline_, {input<float>(in_), output<float>(out_)}, count_);
    io_.run([&](const Run& run) { rig_.add_one(run["in"], run["out"], count_); });
  }
  void write_input(const std::function<void(std::span<float>)>& write) override {
    const auto view = in_.overwrite<float>();
    write({view.data(), view.size()});
  }
  void read_output(const std::function<void(std::span<const float>)>& read) override {
    const auto view = out_.read<float>();
    read({view.data(), view.size()});
  }
  std::string placement() override { return zcopy_placement_name(out_.placement()); }

 private:
  Buffer allocate(zcopy_access access, zcopy_use use) const {
    return Buffer::allocate(rig_.workspace, count_ * sizeof(float), access, BufferOptions(use));
  }

  const Rig& rig_;
  size_t count_;
  Buffer in_;
  Buffer out_;
  Io io_;
  std::optional<Pipeline> pipeline_;
};

}  // namespace

std::vector<Entry> zcopy_entries() {
  return {entry<Wrapped>("zcopy wrapped", false),
          {"zcopy wrapped, system SVM", make_system_svm},
          entry<Wrapped>("zcopy fresh pointer", true),
          entry<HostAllocated>("zcopy host vector"),
          entry<Allocated>("zcopy allocated", false),
          entry<Pipelined>("zcopy pipeline, wrapped", true),
          entry<Pipelined>("zcopy pipeline, ordinary", false),
          entry<Allocated>("zcopy pipeline, allocated", true)};
}

}  // namespace zcopy::bench
