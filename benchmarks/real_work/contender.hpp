// A piece of work, and the ways to do it. A step takes input in the user's host memory, and leaves
// the result in the user's host memory.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <opencv2/core.hpp>
#include <zcopy/zcopy.hpp>

namespace zcopy::real_work {

// An input, and the result that a reference computed from it without OpenCL.
struct Example {
  cv::Mat input;
  cv::Mat expected;
};

struct Work {
  std::string title;
  // With two, a contender that computes on the previous step's input is found out.
  std::array<Example, 2> examples;
  // How far each element of a result may be from the expected one.
  double tolerance = 0;
};

enum class Memory { kMalloc, kHostVector };

// One way to do the work, on an input and an output of its own.
class Contender {
 public:
  Contender(const Work& work, std::string name, Memory memory);
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;
  virtual ~Contender() = default;

  virtual void step() = 0;
  // A stock way is one that a program without zcopy would take.
  virtual bool is_stock() const { return true; }
  virtual std::string placement() { return ""; }

  const std::string& name() const { return name_; }
  cv::Mat& input() { return input_; }
  cv::Mat& output() { return output_; }

 private:
  cv::Mat allocate_like(const cv::Mat& model, Memory memory);

  std::string name_;
  std::vector<std::vector<uchar>> from_malloc_;
  std::vector<HostVector<uchar>> from_zcopy_;
  cv::Mat input_;
  cv::Mat output_;
};

using Contenders = std::vector<std::unique_ptr<Contender>>;

// One of the ways in which each piece of work uses zcopy. All bind their arrays once.
struct Binding {
  const char* name;
  Memory memory;
  // Whether Io::tune chooses the placements, before any step is timed.
  bool is_tuned;
};

inline constexpr std::array kBindings{
    Binding{"zcopy, malloc", Memory::kMalloc, false},
    Binding{"zcopy, HostVector", Memory::kHostVector, false},
    Binding{"zcopy, HostVector, tuned", Memory::kHostVector, true},
};

// Does the work in a run of an io, whose names are "input" and "output".
class OnIo final : public Contender {
 public:
  using Launch = std::function<void(const Run&)>;

  OnIo(const Work& work, const Binding& binding, const Workspace& workspace, Launch launch);

  void step() override { io_.run(launch_); }
  bool is_stock() const override { return false; }
  std::string placement() override;

 private:
  Launch launch_;
  Io io_;
};

size_t bytes_of(const cv::Mat& matrix);

std::string describe(const Placement& input, const Placement& output);

}  // namespace zcopy::real_work
