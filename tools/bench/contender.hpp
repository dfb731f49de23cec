// The benchmark's step: input in host memory, out[i] = in[i] + 1, the result in host memory.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "common/opencl.hpp"

namespace zcopy::bench {

// What all contenders share: one device, one queue and one kernel.
class Rig {
 public:
  // The kernel does `extra_work` further operations on each element.
  explicit Rig(const std::string& device, int extra_work = 0);

  void add_one(cl_mem in, cl_mem out, size_t count, cl_command_queue on = nullptr) const {
    tools::launch(on != nullptr ? on : queue(), kernel, count, in, out);
  }

  Workspace workspace;
  cl::Context context;
  cl::CommandQueue queue;
  cl::Kernel kernel;
};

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
  std::function<std::unique_ptr<Contender>(const Rig&, size_t count)> make;
};

template <class T, class... Arguments>
Entry entry(std::string name, Arguments... arguments) {
  return {std::move(name), [=](const Rig& rig, size_t count) {
            return std::make_unique<T>(rig, count, arguments...);
          }};
}

inline constexpr const char* kKernelAlone = "kernel alone";
inline constexpr const char* kWriteAndRead = "write and read";

std::vector<Entry> raw_entries();
std::vector<Entry> zcopy_entries();
std::vector<Entry> loop_entries();

// Steps on new input, and throws unless the result is right.
void verify(const std::string& name, Contender& contender, float seed);

}  // namespace zcopy::bench
