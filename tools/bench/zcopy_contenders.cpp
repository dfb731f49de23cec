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

}  // namespace

std::vector<Entry> zcopy_entries() { return {entry<Wrapped>("zcopy wrapped")}; }

}  // namespace zcopy::bench
