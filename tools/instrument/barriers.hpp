// PoCL miscompiles some branches that come after both a path with a barrier and a path with none,
// and instrumenting a kernel changes which. A barrier where such paths meet mends most of them.
#pragma once

#include <clang/AST/Stmt.h>

#include "instrument/edits.hpp"

namespace zcopy::instrument {

// Whether the kernel has a barrier that some path through it does not reach exactly once.
bool has_conditional_barrier(const clang::Stmt* body);

// Puts ZCOPY_REJOIN after each branch and loop in the body that has a barrier. All work-items of a
// group enter one of those together, so they also leave it together, unless some jump out. Returns
// false if there is one that they may jump out of.
bool mark_joins(const clang::Stmt* body, std::string_view text, Edits& edits);

}  // namespace zcopy::instrument
