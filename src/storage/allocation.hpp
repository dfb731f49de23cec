// The facts about one allocation that never change: what was asked for, and what it got.
#pragma once

#include "ownership/claims.hpp"
#include "workspace/workspace.hpp"

namespace zcopy::core {

enum class Origin {
  kWrapped,    // The caller's memory, behind a buffer.
  kAllocated,  // Memory that the caller will not free.
  kPointer,    // The caller's memory, behind a binding of a pointer.
};

struct Allocation {
  std::shared_ptr<Workspace> workspace;
  Origin origin;
  // Without `keep` and `alias`, since a view may have this long after the release.
  Request request;
  std::weak_ptr<void> keep{};
  Choice choice{};
  cl_mem mem = nullptr;
  // The address of every map, if it is fixed and the host may keep it between runs.
  std::byte* host = nullptr;
  Space file{};  // Set for an imported descriptor.

  const Device& device() const { return workspace->device(); }
  size_t size() const { return request.bytes; }
  zcopy_access device_access() const { return request.device_access; }
  bool device_writes() const { return writes(device_access()); }
  zcopy_placement placement() const { return choice.placement; }
  bool lacks_cl_mem() const { return mem == nullptr && size() > 0; }
  // Empty if the host has no fixed address for the bytes.
  Range addresses() const {
    return host != nullptr ? Range{address_of(host), size()} : request.addresses();
  }

  // Kernels on any queue of the context may read such a buffer, at any time.
  bool is_read_only_buffer() const { return !device_writes() && origin != Origin::kPointer; }

  // Whether an upload may take the host's bytes as it is enqueued, before earlier commands have
  // run.
  bool uploads_eagerly() const {
    return placement() == ZCOPY_STAGED && device().has(Quirk::kEagerWrites);
  }

  // Whether a map can lose what a command is still to write through an earlier one. The maps of
  // SVM, which has no cl_mem, do not.
  bool confuses_pending_maps() const {
    const bool driver_copies = placement() == ZCOPY_MIRRORED || placement() == ZCOPY_DEVICE_ONLY;
    return driver_copies && mem != nullptr && device().has(Quirk::kPendingMaps);
  }

  // Whether a binding of these addresses, in that context, can use this buffer's cl_mem.
  bool can_serve_pointer(Range wanted, cl_context context) const {
    if (origin == Origin::kPointer || workspace->context() != context) return false;
    const bool is_plain_buffer = mem != nullptr && !request.is(kImage) && !request.skips_gaps();
    return is_plain_buffer && address_of(host) == wanted.offset && wanted.bytes <= size();
  }

  // The smallest range around this one that can be handed over. An image goes in whole rows.
  Range widen(Range range) const {
    const Layout* image = request.image();
    if (image == nullptr || range.empty()) return range;
    return image->rows_touching(range).span().hull(range);
  }

  // For making another allocation of the same memory.
  Request request_again() const {
    Request again = request;
    again.keep = keep.lock();
    again.unshareable = nullptr;
    return again;
  }
};

}  // namespace zcopy::core
