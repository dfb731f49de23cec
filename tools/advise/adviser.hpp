// The layer's other mode, which measures a program's transfers and changes none of its memory.
#pragma once

#include "watch/watch.hpp"

namespace zcopy::advise {

void install(cl_icd_dispatch& table);
// Calls no OpenCL.
void finish();

}  // namespace zcopy::advise
