// One name of an io, and the memory that it has.
#pragma once

#include "io/pointer_cache.hpp"

namespace zcopy::core {

struct Binding {
  using ByAddress = std::multimap<std::byte*, Binding*>;

  struct Pointer {
    ByAddress::iterator entry;
    bool is_rows;  // It was bound with zcopy_set_rows.
    // It is an output, and another lies between its rows or around it.
    bool is_interleaved = false;
  };

  bool has_buffer() const { return buffer && !buffer->is_detached(); }
  // Its bytes in the buffer. A pointer's buffer starts at the pointer.
  Layout in_buffer() const { return pointer ? layout.at(0) : layout; }

  const char* name = nullptr;
  // ZCOPY_READ for an input, ZCOPY_OVERWRITE for an output, or ZCOPY_READ_WRITE.
  zcopy_access direction = ZCOPY_READ;
  Layout layout;  // For a pointer its offset is the address, and otherwise it is in the buffer.
  std::optional<Pointer> pointer;
  // For a pointer this is made only when it is needed, because while names are being rebound one by
  // one their memory may overlap in ways that no run will see.
  Buffer::Ptr buffer;
  // A frame's further parts have bindings of their own, whose keys no C string can name.
  size_t further_parts = 0;

  // These last while the name gets other memory.
  std::optional<zcopy_placement> preferred;
  NameHistory history;
};

using Bindings = std::map<std::string, Binding, std::less<>>;

}  // namespace zcopy::core
