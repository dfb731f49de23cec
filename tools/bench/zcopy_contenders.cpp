// The step through zcopy.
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
    // Nothing is cached by address, so the same pointer bound again is a fresh one.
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

  void step() override {
    pipeline_.run(arrays_, count(), [&](const zcopy_chunk& chunk) {
      rig_.add_one(chunk.mems[0], chunk.mems[1], chunk.items, chunk.queue);
    });
  }

 private:
  const Rig& rig_;
  Buffer wrapped_in_;
  Buffer wrapped_out_;
  Pipeline pipeline_;
  std::vector<zcopy_pipeline_array> arrays_;
};

class Allocated final : public Contender {
 public:
  Allocated(const Rig& rig, size_t count)
      : rig_(rig),
        count_(count),
        in_(allocate(ZCOPY_READ, ZCOPY_USE_STREAMED)),
        out_(allocate(ZCOPY_OVERWRITE, ZCOPY_USE_READ_BACK)),
        io_(rig.workspace) {
    io_.set_input("in", in_);
    io_.set_output("out", out_);
  }

  void step() override {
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
};

}  // namespace

std::vector<Entry> zcopy_entries() {
  return {entry<Wrapped>("zcopy wrapped", false), entry<Wrapped>("zcopy fresh pointer", true),
          entry<Pipelined>("zcopy pipeline, wrapped", true),
          entry<Pipelined>("zcopy pipeline, ordinary", false), entry<Allocated>("zcopy allocated")};
}

}  // namespace zcopy::bench
