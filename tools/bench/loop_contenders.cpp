// Loops over several arrays: binding in every step, and frames in flight.
#include "bench/contender.hpp"

namespace zcopy::bench {
namespace {

// Pairs of arrays from malloc, which steps use in turn.
class InTurn : public Contender {
 public:
  InTurn(const Rig& rig, size_t count, size_t pairs)
      : rig_(rig), count_(count), in_(pairs, std::vector<float>(count)), out_(in_) {}

  void write_input(const std::function<void(std::span<float>)>& write) override {
    for (std::vector<float>& array : in_) write(array);
  }
  void read_output(const std::function<void(std::span<const float>)>& read) override {
    for (const std::vector<float>& array : out_) read(array);
  }
  size_t frames() const override { return in_.size(); }

 protected:
  const Rig& rig_;
  size_t count_;
  std::vector<std::vector<float>> in_;
  std::vector<std::vector<float>> out_;
};

class Registered final : public InTurn {
 public:
  Registered(const Rig& rig, size_t count, size_t pairs)
      : InTurn(rig, count, pairs), io_(rig.workspace) {
    for (size_t i = 0; i < pairs; ++i) {
      promises_.emplace_back(in_[i]);
      promises_.emplace_back(out_[i]);
    }
  }

  void step() override {
    for (size_t i = 0; i < in_.size(); ++i) {
      io_.set_input("in", in_[i]);
      io_.set_output("out", out_[i]);
      io_.run([&](const Run& run) { rig_.add_one(run["in"], run["out"], count_); });
    }
  }
  std::string placement() override { return zcopy_placement_name(io_.placement("out").placement); }

 private:
  std::vector<Registration> promises_;
  Io io_;
};

// The peer of that loop, with as much memory going through the caches.
class EachBoundOnce final : public InTurn {
 public:
  EachBoundOnce(const Rig& rig, size_t count, size_t pairs) : InTurn(rig, count, pairs) {
    for (size_t i = 0; i < pairs; ++i) {
      ios_.emplace_back(rig.workspace).set_input("in", in_[i]);
      ios_.back().set_output("out", out_[i]);
    }
  }

  void step() override {
    for (Io& io : ios_)
      io.run([&](const Run& run) { rig_.add_one(run["in"], run["out"], count_); });
  }

 private:
  std::vector<Io> ios_;
};

// A step is a batch of frames, from an empty ring to an empty one.
class InFlight : public InTurn {
 public:
  static constexpr size_t kSlots = 3;

  InFlight(const Rig& rig, size_t count) : InTurn(rig, count, kSlots) {}
  size_t frames() const override { return count_ <= (1 << 20) ? 48 : 12; }
};

class RawInFlight final : public InFlight {
 public:
  RawInFlight(const Rig& rig, size_t count) : InFlight(rig, count) {
    const auto wrap = [&](std::vector<float>& array) {
      return cl::Buffer(rig.context, CL_MEM_USE_HOST_PTR, count * sizeof(float), array.data());
    };
    for (size_t i = 0; i < kSlots; ++i)
      lanes_.push_back(
          {{rig.context, cl::Device(rig.workspace.device(), true)}, wrap(in_[i]), wrap(out_[i])});
  }

  void step() override {
    for (size_t frame = 0; frame < frames(); ++frame) {
      const size_t i = frame % kSlots;
      const auto& [queue, in, out] = lanes_[i];
      if (frame >= kSlots) queue.finish();
      queue.enqueueWriteBuffer(in, CL_FALSE, 0, count_ * sizeof(float), in_[i].data());
      rig_.add_one(in(), out(), count_, queue());
      queue.enqueueReadBuffer(out, CL_FALSE, 0, count_ * sizeof(float), out_[i].data());
      queue.flush();
    }
    for (const Lane& lane : lanes_) lane.queue.finish();
  }

 private:
  struct Lane {
    cl::CommandQueue queue;
    cl::Buffer in;
    cl::Buffer out;
  };
  std::vector<Lane> lanes_;
};

class OnRing final : public InFlight {
 public:
  OnRing(const Rig& rig, size_t count) : InFlight(rig, count), ring_(rig.workspace, kSlots) {
    for (Slot& slot : ring_) {
      slot.io.set_input("in", in_[slot.index()]);
      slot.io.set_output("out", out_[slot.index()]);
    }
  }

  void step() override {
    for (size_t frame = 0; frame < frames(); ++frame) {
      if (frame >= kSlots) ring_.collect();
      cl_command_queue queue = ring_.take().queue();
      ring_.submit([&](const Run& run) { rig_.add_one(run["in"], run["out"], count_, queue); });
    }
    ring_.wait();
  }

 private:
  Ring ring_;
};

// These need several times the memory of the others, which the largest sizes cannot spare.
template <class T, class... Arguments>
Entry loop_entry(std::string name, Arguments... arguments) {
  return {std::move(name), [=](const Workload& work) -> std::unique_ptr<Contender> {
            if (work.in_count * sizeof(float) > (64 << 20)) return nullptr;
            return std::make_unique<T>(work.rig, work.in_count, arguments...);
          }};
}

}  // namespace

std::vector<Entry> loop_entries() {
  return {loop_entry<Registered>("zcopy registered, one pair", size_t{1}),
          loop_entry<Registered>("zcopy registered, 4 pairs", size_t{4}),
          loop_entry<EachBoundOnce>("zcopy wrapped, 4 ios", size_t{4}),
          loop_entry<RawInFlight>("raw, 3 frames in flight"),
          loop_entry<OnRing>("zcopy ring of 3")};
}

}  // namespace zcopy::bench
