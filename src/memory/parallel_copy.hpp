// One thread copies host memory at a fraction of the speed at which a GPU can fetch it.
#pragma once

#include <cstddef>

namespace zcopy::core {

// Like memcpy, on up to eight threads if it is large. The threads start at the first such copy.
void parallel_copy(std::byte* to, const std::byte* from, size_t bytes);

}  // namespace zcopy::core
