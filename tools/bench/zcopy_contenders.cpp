// The step through zcopy.
#include <array>
#include <optional>

#include "bench/contender.hpp"

namespace zcopy::bench {
namespace {

std::string placements_of(Io& io) {
  const std::string in = zcopy_placement_name(io.placement("in").placement);
  const std::string out = zcopy_placement_name(io.placement("out").placement);
  return in == out ? in : in + " to " + out;
}

auto launch_of(const Workload& work) {
  return [&work](const Run& run) { work.launch(run["in"], run["out"]); };
}

class Wrapped final : public OnArrays {
 public:
  Wrapped(const Workload& work, bool rebinds)
      : OnArrays(work), work_(work), io_(work.rig.workspace), rebinds_(rebinds) {
    bind();
  }

  void step() override {
    // The arrays are not registered, so the same pointer bound again is a fresh one.
    if (rebinds_) bind();
    io_.run(launch_of(work_));
  }
  std::string placement() override { return placements_of(io_); }

 private:
  void bind() {
    io_.set_input("in", in_);
    io_.set_output("out", out_);
  }

  const Workload& work_;
  Io io_;
  bool rebinds_;
};

class HostAllocated final : public Contender {
 public:
  HostAllocated(const Workload& work, bool tunes)
      : work_(work),
        in_(work.in_count),
        out_(work.out_count),
        io_(work.rig.workspace),
        tunes_(tunes) {
    io_.set_input("in", in_);
    io_.set_output("out", out_);
  }

  // False if the memory does not allow them.
  bool place(zcopy_placement in, zcopy_placement out) {
    io_.set_placements({{"in", in}, {"out", out}});
    return io_.placement("in").placement == in && io_.placement("out").placement == out;
  }

  void step() override {
    // The first step is not timed, and has real input.
    if (std::exchange(tunes_, false)) io_.tune(launch_of(work_));
    io_.run(launch_of(work_));
  }
  void write_input(const std::function<void(std::span<float>)>& write) override { write(in_); }
  void read_output(const std::function<void(std::span<const float>)>& read) override { read(out_); }
  std::string placement() override { return placements_of(io_); }

 private:
  const Workload& work_;
  HostVector<float> in_;
  HostVector<float> out_;
  Io io_;
  bool tunes_;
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

std::unique_ptr<Contender> make_system_svm(const Workload& work) {
  if (!work.rig.workspace.has_route(ZCOPY_ROUTE_SVM_SYSTEM)) return nullptr;
  return std::make_unique<SystemSvm>(work.rig, work.in_count);
}

class Allocated final : public Contender {
 public:
  Allocated(const Workload& work, zcopy_use use, bool pipelined)
      : work_(work),
        in_(allocate(work.in_count, ZCOPY_READ, use)),
        out_(allocate(work.out_count, ZCOPY_READ_WRITE, use)),
        io_(work.rig.workspace) {
    io_.set_input("in", in_);
    io_.set_output("out", out_);
    if (pipelined) pipeline_.emplace(work.rig.workspace);
  }

  void step() override {
    if (!pipeline_) return io_.run(launch_of(work_));
    run_pipeline(work_.rig, *pipeline_, {input<float>(in_), output<float>(out_)}, work_.in_count);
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
  Buffer allocate(size_t count, zcopy_access access, zcopy_use use) const {
    return Buffer::allocate(work_.rig.workspace, count * sizeof(float), access, BufferOptions(use));
  }

  const Workload& work_;
  Buffer in_;
  Buffer out_;
  Io io_;
  std::optional<Pipeline> pipeline_;
};

}  // namespace

std::vector<Entry> tuned_entries() {
  return {entry<HostAllocated>(kHostVector, false), entry<HostAllocated>(kTuned, true)};
}

std::vector<Entry> default_entries() {
  return {entry<Wrapped>("zcopy wrapped", false),
          entry<Allocated>("zcopy general buffer", ZCOPY_USE_GENERAL, false),
          entry<Wrapped>("zcopy fresh pointer", true)};
}

std::vector<Entry> mix_entries() {
  constexpr std::array kPlacements{ZCOPY_IN_PLACE, ZCOPY_MIRRORED, ZCOPY_STAGED};
  std::vector<Entry> mixes;
  for (const zcopy_placement in : kPlacements) {
    for (const zcopy_placement out : kPlacements) {
      const auto make = [in, out](const Workload& work) {
        auto contender = std::make_unique<HostAllocated>(work, false);
        return contender->place(in, out) ? std::move(contender) : nullptr;
      };
      mixes.push_back({"zcopy, the best mix", make});
    }
  }
  return mixes;
}

std::vector<Entry> pointwise_entries() {
  return {{"zcopy wrapped, system SVM", make_system_svm},
          entry<Allocated>("zcopy allocated", ZCOPY_USE_STREAMED, false),
          pointwise_entry<Pipelined>("zcopy pipeline, wrapped", true),
          pointwise_entry<Pipelined>("zcopy pipeline, ordinary", false),
          entry<Allocated>("zcopy pipeline, allocated", ZCOPY_USE_GENERAL, true)};
}

}  // namespace zcopy::bench
