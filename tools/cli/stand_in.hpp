// What a kernel gets in place of an array while its bounds are checked.
#pragma once

#include <memory>
#include <string>

#include "common/opencl.hpp"

namespace zcopy::cli {

// The two things that margins are filled with.
enum class Filling {
  kNans,   // NaN in any float, which spreads through a sum in any order.
  kMixed,  // Zeros, and huge numbers of both signs, which also get through min, max and
           // comparisons.
};

enum class Damage { kNone, kBefore, kAfter };

// As it is, this stands for memory that the kernel only reads and that needs no margins.
class StandIn {
 public:
  explicit StandIn(cl_mem original) : argument_(original, true) {}
  StandIn(const StandIn&) = delete;
  virtual ~StandIn() = default;

  cl_mem argument() const { return argument_(); }

  // Brings back the original's contents.
  virtual void reset(Filling /*margins*/) {}
  virtual Damage damage() const { return Damage::kNone; }
  // A hash of the contents.
  virtual size_t digest() const { return 0; }

 protected:
  StandIn() = default;
  cl::Memory argument_;
};

// A copy of `bytes` bytes between margins. The kernel may go on to `reach` bytes without harm, if
// the device allows that many. Each `number` has NaNs of its own, so that a copy from
// one margin to another shows.
std::unique_ptr<StandIn> copy_of_buffer(const cl::CommandQueue& queue, cl_mem original,
                                        size_t bytes, uint64_t reach, bool is_constant,
                                        size_t number);

std::unique_ptr<StandIn> copy_of_image(const cl::CommandQueue& queue, cl_mem original);

}  // namespace zcopy::cli
