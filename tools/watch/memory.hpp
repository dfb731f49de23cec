// The program's memory objects, SVM and USM, as both tools know them. All of it is thread-safe.
#pragma once

#include <any>
#include <array>
#include <memory>
#include <optional>

#include "watch/spans.hpp"
#include "watch/watch.hpp"

namespace zcopy::watch {

struct ImageLayout {
  size_t pixel_bytes;
  size_t row_pitch;
  size_t slice_pitch;    // Zero unless the image is 3D or an array.
  bool rows_are_slices;  // A 1D array.
  std::array<size_t, 3> size;

  Rows rows(const size_t* origin, const size_t* region) const;
};

// Spans of it count from the first byte of its oldest ancestor.
struct Memory {
  const char* type;  // Such as "sub-buffer".
  cl_context context = nullptr;
  size_t bytes = 0;
  cl_mem_flags flags = 0;   // With those that it inherits.
  cl_mem mem = nullptr;     // One of these two is set.
  char* pointer = nullptr;  // Of SVM or USM.
  char* host = nullptr;     // What it wraps, or was copied from.
  std::shared_ptr<Memory> parent{};
  size_t origin = 0;
  std::optional<ImageLayout> image{};
  bool is_imported = false;  // Its bytes may change, or be shared, by means that no tool sees.
  std::any kept{};           // By the tool, under its own lock.

  Spans whole() const;
  // These are empty if the bytes are not all inside it, which the driver will refuse.
  Spans part(size_t offset, size_t count) const;
  Spans pixels(const size_t* corner, const size_t* region) const;
  Spans rectangle(const size_t* corner, const size_t* region, size_t row_pitch,
                  size_t slice_pitch) const;
};

// Null unless the program made it through a call that the layer follows, and still holds it.
std::shared_ptr<Memory> find_memory(cl_mem mem);
// For a handle that must be a memory object. One from elsewhere is described anew at each call.
std::shared_ptr<Memory> memory_of(cl_mem mem);
// The SVM or USM that holds the address, or null.
std::shared_ptr<Memory> memory_at(const void* address);

// Hold no Mutex for these. `allocate` makes SVM or USM, and returns its address.
void* allocate_shared(const char* call, Memory memory, const std::function<void*()>& allocate);
// Returns null if none starts there.
std::shared_ptr<Memory> forget_shared(const void* address);

void install_memory_hooks(cl_icd_dispatch& table);

}  // namespace zcopy::watch
