// Names of DRM's format modifiers, for saying why a frame cannot be used.
#pragma once

#include <cstdint>

namespace zcopy::core {

const char* name_of_modifier(uint64_t modifier);

}  // namespace zcopy::core
