// One side of a copy.
#pragma once

#include "buffer/buffer.hpp"

namespace zcopy::core {

struct Location {
  static Location in(Buffer& buffer, const Layout& layout) { return {&buffer, nullptr, layout}; }
  static Location in(Buffer& buffer, Range range) { return in(buffer, Layout::of(range)); }
  static Location at(std::byte* host, size_t bytes) {
    return {nullptr, host, Layout::of({0, bytes})};
  }

  Location row(size_t index) const { return {buffer, host, Layout::of(layout.row(index))}; }
  // For ordinary memory.
  Range addresses() const { return {address_of(host) + layout.offset, layout.span().bytes}; }

  Buffer* buffer;  // Null for ordinary memory.
  std::byte* host;
  Layout layout;  // Counted from the buffer's first byte, or from `host`.
};

}  // namespace zcopy::core
