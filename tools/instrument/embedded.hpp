// Files that the build puts into this library, so that it needs none beside it.
#pragma once

namespace zcopy::instrument {

extern const char* const kBaseHeaderText;  // Clang's opencl-c-base.h
extern const char* const kFullHeaderText;  // Clang's opencl-c.h
extern const char* const kRuntimeText;     // runtime.cl

}  // namespace zcopy::instrument
