// The step through zcopy.
#include "bench/step.hpp"

namespace zcopy::bench {
namespace {

class Wrapped final : public OnArrays {
 public:
  Wrapped(const Rig& rig, size_t count) : OnArrays(count), rig_(rig), io_(rig.workspace) {
    io_.set_input("in", in_);
    io_.set_output("out", out_);
  }

  void step() override {
    io_.run([&](const Run& run) { rig_.add_one(run["in"], run["out"], count()); });
  }
  std::string placement() override { return zcopy_placement_name(io_.placement("out").placement); }

 private:
  const Rig& rig_;
  Io io_;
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
  return {entry<Wrapped>("zcopy wrapped"), entry<Allocated>("zcopy allocated")};
}

}  // namespace zcopy::bench
