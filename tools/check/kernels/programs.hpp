// What each of the program's builds was made from.
//
// The driver builds what the program asked for, and that is all that the program ever sees of its
// kernels and binaries. A kernel's instrumented version is built beside it, at its first launch.
#pragma once

#include "check/kernels/compiler.hpp"

namespace zcopy::checker {

class Program {
 public:
  explicit Program(instrument::Source source) : source_(std::move(source)) {}
  // For one that has no source, and why.
  explicit Program(std::string obstacle) : obstacle_(std::move(obstacle)) {}

  const std::optional<instrument::Source>& source() const { return source_; }
  // Hold no Mutex.
  std::shared_ptr<const Instrumented> instrumented(const std::string& kernel, cl_context context,
                                                   cl_device_id device, bool few_registers);

 private:
  std::optional<instrument::Source> source_;
  std::string obstacle_;
  std::mutex mutex_;
  std::map<std::tuple<std::string, cl_device_id, bool>, std::shared_ptr<const Instrumented>>
      kernels_;
};

// As it was last built. Hold no Mutex.
std::shared_ptr<Program> program_of(cl_program handle);

void install_program_hooks(cl_icd_dispatch& table);

}  // namespace zcopy::checker
