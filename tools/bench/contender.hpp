// The ways to do the benchmark's step: input in host memory, a kernel, the result in host memory.
#pragma once

#include <memory>

#include "bench/workloads.hpp"

namespace zcopy::bench {

// One way to do the step, on memory of its own.
class Contender {
 public:
  Contender() = default;
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;
  virtual ~Contender() = default;

  virtual void step() = 0;
  // How many times one call of step() does the work.
  virtual size_t frames() const { return 1; }
  // The host's access between steps, which is not timed.
  virtual void write_input(const std::function<void(std::span<float>)>& write) = 0;
  virtual void read_output(const std::function<void(std::span<const float>)>& read) = 0;
  // For zcopy's contenders, the placement.
  virtual std::string placement() { return ""; }
};

// A contender whose input and output are arrays from malloc.
class OnArrays : public Contender {
 public:
  explicit OnArrays(size_t count) : in_(count), out_(count) {}
  explicit OnArrays(const Workload& work) : in_(work.in_count), out_(work.out_count) {}

  void write_input(const std::function<void(std::span<float>)>& write) override { write(in_); }
  void read_output(const std::function<void(std::span<const float>)>& read) override { read(out_); }

 protected:
  size_t count() const { return in_.size(); }
  size_t bytes() const { return count() * sizeof(float); }

  std::vector<float> in_;
  std::vector<float> out_;
};

struct Entry {
  std::string name;
  // Null if the device lacks this route.
  std::function<std::unique_ptr<Contender>(const Workload&)> make;
  // Entries of one name are forms of one contender, and only the fastest is reported.
  std::string form{};
};

template <class T, class... Arguments>
Entry entry(std::string name, Arguments... arguments) {
  return {std::move(name),
          [=](const Workload& work) { return std::make_unique<T>(work, arguments...); }};
}

// For a contender that launches the pointwise kernel itself.
template <class T, class... Arguments>
Entry pointwise_entry(std::string name, Arguments... arguments) {
  return {std::move(name), [=](const Workload& work) {
            return std::make_unique<T>(work.rig, work.in_count, arguments...);
          }};
}

inline constexpr const char* kKernelAlone = "kernel alone";
inline constexpr const char* kWriteAndRead = "write and read";
inline constexpr const char* kHostVector = "zcopy host vector";
inline constexpr const char* kTuned = "zcopy tuned";

// These run any kernel.
std::vector<Entry> plain_entries();    // Write and read, in each form.
std::vector<Entry> raw_entries();      // The kernel alone, and wrapped memory by hand.
std::vector<Entry> tuned_entries();    // A host vector, as it is and after tuning.
std::vector<Entry> default_entries();  // The other ways of getting memory with no promise.
std::vector<Entry> mix_entries();      // A host vector under each mix of placements.

// These run only the pointwise kernel.
Entry hand_pipeline_entry();
std::vector<Entry> pointwise_entries();
std::vector<Entry> loop_entries();

}  // namespace zcopy::bench
