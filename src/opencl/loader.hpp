// OpenCL's functions, found at run time.
//
// Inside zcopy::core each cl* name is a pointer that hides the global function. One that the
// library lacks points to a stand-in that fails with CL_INVALID_OPERATION.
#pragma once

#include <functional>

#include "base/error.hpp"
#include "opencl/functions.hpp"

namespace zcopy::core {

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is declared.
#define ZCOPY_DECLARE(name, parameters, needed) extern decltype(&::name) name;
ZCOPY_OPENCL_FUNCTIONS(ZCOPY_DECLARE)
#undef ZCOPY_DECLARE

// Finds the functions if that has not been done, and says where they came from. It must come before
// any use of them. After a failure it may be called again.
const std::string& load_opencl();

// These choose the functions instead, and throw if others are already in use.
using FindFunction = std::function<void*(const char* name)>;
void use_opencl_library(const char* name);
void use_opencl_functions(const FindFunction& find, const char* source);

// Null if the library lacks it.
void* opencl_function(std::string_view name);

}  // namespace zcopy::core
