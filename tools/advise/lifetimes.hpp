// The calls that make and release memory. Hold no Mutex.
#pragma once

#include "watch/memory.hpp"

namespace zcopy::advise {

// As in watch::Tool.
void create_memory(const char* call, const std::shared_ptr<watch::Memory>& memory,
                   const std::function<bool()>& make);
void destroy_memory(const watch::Memory& memory);

}  // namespace zcopy::advise
