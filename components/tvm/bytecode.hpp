// Finds, in a Relax executable's bytecode, the allocations that become a function's results.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace zcopy::tvm_plugin {

// For each result in flat order, which of a call's tensor allocations it is, where that is certain.
// The listing is the executable's as_text.
std::map<int64_t, int64_t> result_allocations(const std::string& listing,
                                              const std::string& function);

}  // namespace zcopy::tvm_plugin
