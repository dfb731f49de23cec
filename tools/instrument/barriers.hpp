// PoCL miscompiles some branches that come after both a path with a barrier and a path with none,
// and instrumenting a kernel changes which. A barrier where such paths meet mends most of them.
#pragma once

#include <clang/AST/Stmt.h>

#include "instrument/edits.hpp"

namespace zcopy::instrument {

// Also through the functions that it calls.
bool has_barrier(const clang::Stmt* statement);

// Puts ZCOPY_REJOIN after each branch and loop in the body that has a barrier. All work-items of a
// group enter one of those together, so they also leave it together, unless some jump out. Returns
// false if there is one that they may jump out of.
bool mark_joins(const clang::Stmt* body, std::string_view text, Edits& edits);

}  // namespace zcopy::instrument
