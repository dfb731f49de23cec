// What the checker keeps on disk between runs: the source of each binary that a program has asked
// for, and instrumented kernels. If it cannot be written or read, the work is done again. All of it
// is thread-safe.
#pragma once

#include "instrument/instrument.hpp"

namespace zcopy::checker {

void remember_source(std::string_view binary, const instrument::Source& source);
std::optional<instrument::Source> source_of_binary(std::string_view binary);

struct CachedKernel {
  instrument::Kernel kernel;
  std::string binary;
};

// `builders` names all else that the result depends on.
std::string kernel_key(const instrument::Source& source, const std::string& name,
                       const std::string& builders);
void remember_kernel(const std::string& key, const CachedKernel& cached);
std::optional<CachedKernel> cached_kernel(const std::string& key);

}  // namespace zcopy::checker
