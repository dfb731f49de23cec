// Calls that fail.
#pragma once

#include "check/report/journal.hpp"
#include "watch/watch.hpp"

namespace zcopy::checker {

// Such as "CL_INVALID_VALUE".
std::string error_name(cl_int code);

// It is only a note, since the program may deal with it.
void note_failure(const Use& use, cl_int code);

}  // namespace zcopy::checker
