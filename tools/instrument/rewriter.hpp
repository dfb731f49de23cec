// Makes a program of one instrumented kernel, and the functions that it calls.
#pragma once

#include <clang/AST/ASTContext.h>

#include "instrument/frontend.hpp"
#include "instrument/preprocessor.hpp"

namespace zcopy::instrument {

// `errors` are those of the parse. They do no harm in functions that the kernel does not call.
Kernel rewrite(const clang::ASTContext& context, const Flat& flat, const std::string& kernel,
               const std::vector<Diagnostic>& errors);

}  // namespace zcopy::instrument
