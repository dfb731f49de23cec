// Sets an instrumented launch's bounds, and judges its record. Both need State::mutex.
#pragma once

#include "check/kernels/record.hpp"

namespace zcopy::checker {

struct Launch {
  std::vector<Operand> operands;  // In the order of the kernel's regions.
  Grid grid;
  std::shared_ptr<const Moment> moment;
  std::shared_ptr<const Use> use;
};

void set_bounds(const Launch& launch, Record& record);
// Returns false if the record shows accesses that could not be checked, which it reports as a gap.
bool judge_record(const Launch& launch, Record& record);

}  // namespace zcopy::checker
