// The memory that a launch is given, and the rules that need no more than its kernel's signature.
#pragma once

#include "check/kernels/arguments.hpp"
#include "check/step.hpp"

namespace zcopy::checker {

struct Operand {
  cl_uint index;
  instrument::Parameter parameter;
  std::shared_ptr<Memory>
      memory;  // Null for local memory, a null pointer or the host's own memory.
  std::optional<Tensor> tensor;
  size_t local_bytes = 0;
  const void* host = nullptr;  // A pointer to the host's own memory, as system SVM allows.
  bool is_released = false;
  size_t start = 0;  // Where the pointer is in its family.

  // check_operands sets these.
  std::shared_ptr<Object> object{};
  Span range{};  // What it may touch, in its family.
  bool is_mapped_for_reading = false;

  Use use_in(const Use& launch) const;
  // Of the host pointer, where a driver that works in place gives that to the kernel.
  std::optional<size_t> wrapped_address() const;
};

// For a kernel that is not instrumented: what the driver tells, or else what assumes the least.
std::vector<instrument::Parameter> parameters_from_driver(cl_kernel handle, const Kernel& kernel);

// One for each parameter that is a pointer or an image. Hold no Mutex.
std::vector<Operand> operands_of(const Kernel& kernel,
                                 const std::vector<instrument::Parameter>& parameters);

// These need State::mutex.
void check_operands(Step& step, const Kernel& kernel, std::vector<Operand>& operands);
// For a launch that is being judged, of which nothing is known but what it was allowed to do.
void assume_accesses(const std::vector<Operand>& operands,
                     const std::shared_ptr<const Moment>& moment, const Use& use);

}  // namespace zcopy::checker
