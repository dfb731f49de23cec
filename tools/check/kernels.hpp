// What the checker knows of each kernel: its parameters, and the arguments that are set.
#pragma once

#include "check/state.hpp"
#include "common/opencl_types.hpp"

namespace zcopy::checker {

// With no argument information, as for some binaries, the defaults assume the least.
struct Parameter {
  enum class Sort { kUnknown, kValue, kPointer, kImage, kSampler };

  std::string description;
  Sort sort = Sort::kUnknown;
  std::optional<tools::NumberType> number;  // Its own type, or the one that it points to.
  bool may_read = true;
  bool may_write = true;

  size_t scalar_bytes() const { return number ? number->alignment / number->width : 1; }
};

struct Signature {
  std::string name;
  std::vector<Parameter> parameters;
  std::atomic<double> rehearsal_seconds{0};  // Of the latest.
};

struct Argument {
  size_t bytes = 0;
  std::string value{};  // Empty for local memory, a null pointer or an object.
  bool is_object = false;
  std::weak_ptr<Object> object{};
  size_t offset = 0;       // Into SVM.
  bool is_opaque = false;  // It may lead to memory that the checker does not know.
};

struct Kernel {
  std::shared_ptr<Signature> signature;
  std::vector<Argument> arguments;
  bool is_opaque = false;
  size_t references = 1;
};

// These need State::mutex.
const Kernel* find_kernel(cl_kernel handle);
// From now on the kernel may reach memory that none of its arguments names.
void make_opaque(cl_kernel handle);

}  // namespace zcopy::checker
