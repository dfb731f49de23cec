// In place, a kernel that reads an output before writing it finds the old bytes, and on most GPUs
// it does not. Under `zcopy check`, zcopy spoils outputs first, so that it finds none on any
// device.
#pragma once

#include "storage/storage.hpp"

namespace zcopy::core {

void spoil_outputs(Locked& state, const RunUse& run, bool has_neighbours);

}  // namespace zcopy::core
