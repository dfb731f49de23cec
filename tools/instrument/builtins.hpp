// What OpenCL's built-in functions do with the pointers that they are given.
#pragma once

#include <optional>
#include <string>

namespace zcopy::instrument {

enum Access { kReads = 1, kWrites = 2, kUpdates = kReads | kWrites };

struct Builtin {
  enum class Shape {
    kHarmless,  // It accesses nothing through them.
    kElement,   // One element at each pointer.
    kVector,    // `width` elements, at the argument before the pointer times `stride` elements.
    kBlock,     // A value for each work-item of the sub-group.
    kCopy,      // An asynchronous copy.
  };

  Shape shape;
  Access access = kReads;  // For the first pointer. Any other is updated.
  size_t width = 1;
  size_t stride = 1;
};

// Nothing for a function that is not known.
std::optional<Builtin> builtin_named(const std::string& name);
// Whether it lets work-items see each other's writes.
bool synchronises(const std::string& name);

}  // namespace zcopy::instrument
