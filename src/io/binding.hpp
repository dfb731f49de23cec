// One name of a zcopy_io, and how bound pointers get their storage.
#pragma once

#include <string>
#include <vector>

#include "buffer/buffer.hpp"
#include "buffer/requests.hpp"

namespace zcopy::core {

struct Binding {
  std::string name;
  bool is_output = false;
  size_t bytes = 0;
  std::byte* host = nullptr;         // For a bound pointer.
  std::shared_ptr<Buffer> buffer;    // For a bound buffer.
  std::shared_ptr<Storage> storage;  // For a pointer, null until it is needed.

  // A mirroring driver pins what is wrapped, which pays only over several runs. Once a name has
  // been rebound sooner than that, its pointers are staged until one stays for as long.
  static constexpr size_t kRunsToRepayPinning = 4;
  size_t runs = 0;
  bool pinned = false;
  std::shared_ptr<Scratch> scratch;  // Set while it is staged for that reason.

  bool was_used_once() const { return scratch || (pinned && runs < kRunsToRepayPinning); }
  size_t offset() const { return buffer != nullptr ? buffer->offset() : 0; }
  bool is_pointer() const { return buffer == nullptr; }
  bool detached() const { return buffer != nullptr && buffer->detached(); }
};

// Throws unless kernels may use the storage in that direction.
void check_direction(const Storage& storage, bool is_output);

// Throws if a pointer can never be bound, so that the caller learns it before a run. If it
// points to a buffer, that becomes the host's.
void prepare_pointer(Workspace& workspace, const Binding& binding);

// Gives a storage to every bound pointer that lacks one. This waits until a run needs them, because
// while names are being rebound one by one their memory may overlap in ways that no run will see.
// New storages are left the device's.
void resolve_pointers(const std::shared_ptr<Workspace>& workspace, std::vector<Binding>& bindings);

}  // namespace zcopy::core
