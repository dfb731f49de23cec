#include "copy/transfer.hpp"

#include <algorithm>
#include <array>

#include "buffer/allocated_image.hpp"
#include "buffer/backing.hpp"
#include "buffer/open.hpp"
#include "buffer/refusals.hpp"
#include "copy/copy.hpp"
#include "storage/commands.hpp"

namespace zcopy::core {
namespace {

bool works_in_place(Workspace& workspace) { return workspace.site().probe.wraps_pages_in_place(); }
bool is_in_place(const Buffer& buffer) { return buffer.allocation().placement() == ZCOPY_IN_PLACE; }

zcopy_transfer within_context(const Buffer& buffer, Workspace& to) {
  const bool shared = buffer.workspace().device().id == to.device().id ||
                      (is_in_place(buffer) && works_in_place(to));
  return shared ? ZCOPY_TRANSFER_SHARED : ZCOPY_TRANSFER_MIGRATED;
}

// One device writes a block while the other reads the next. Events do not cross contexts, so the
// host passes each block on.
void bounce(Buffer& to, Buffer& from) {
  constexpr size_t kBlock = PinnedPool::kBlockBytes;
  struct Slot {
    PinnedPool::Lease pinned;
    HostBlock pageable;  // If there is no pinned block to be had.
    Event written;
  };
  const auto source = from.queue();
  const auto target = to.queue();
  std::array<Slot, 2> slots;
  FirstFailure failure;
  failure.attempt([&] {
    for (size_t offset = 0; offset < from.size(); offset += kBlock) {
      Slot& slot = slots[offset / kBlock % slots.size()];
      if (slot.written) {
        target->wait(slot.written.get());
      } else {
        slot.pinned = from.workspace().pinned().lease();
        if (slot.pinned) slot.pinned->wait(*source);
        if (!slot.pinned) slot.pageable = allocate_host_block(kBlock);
      }
      const Range part{offset, std::min(kBlock, from.size() - offset)};
      const auto host =
          Location::at(slot.pinned ? slot.pinned->host : slot.pageable.get(), part.bytes);
      Copy(source->context(), host, Location::in(from, part)).run(from.workspace(), *source);
      Copy(target->context(), Location::in(to, part), host)
          .run(to.workspace(), *target, {}, &slot.written);
    }
  });
  failure.attempt([&] { target->wait(); });
  failure.rethrow();
}

// A run's buffer may have only the first rows of its image.
Layout rows_of_image(const Buffer& image) {
  if (image.size() == 0) return image.image()->some_rows(0, 0);
  return image.image()->rows_touching({0, image.size()});
}

Layouts common_bytes(const Layouts& some, const Layouts& others) {
  Layouts parts;
  const auto add = [&](const Layout& part) { parts.push_back(part); };
  for (const Layout& one : some) {
    for (const Layout& other : others) {
      if (!one.has_gaps()) {
        other.clip(one.span(), add);
      } else if (!other.has_gaps()) {
        one.clip(other.span(), add);
      } else {
        for (size_t row = 0; row < one.rows; ++row) other.clip(one.row(row), add);
      }
    }
  }
  return parts;
}

bool may_overlap(const Buffer& one, const Buffer& other) {
  return &one.storage() == &other.storage() ||
         one.allocation().addresses().overlaps(other.allocation().addresses());
}

// The copies that make up a transfer, each of which has been checked.
std::vector<Copy> copies_for(cl_context context, Buffer& to, Buffer& from) {
  std::vector<Copy> copies;
  if (from.image() != nullptr && to.image() != nullptr) {
    const Layout source = rows_of_image(from);
    const Layout room = rows_of_image(to);
    if (source.rows > room.rows || source.row_bytes > room.row_bytes) {
      fail(ZCOPY_ERROR_OUT_OF_RANGE, source.rows, " rows of ", source.row_bytes,
           " bytes do not fit an image with ", room.rows, " rows of ", room.row_bytes,
           "; use a larger target, or zcopy_copy for a part");
    }
    const Layout target{0, source.row_bytes, source.rows, room.pitch};
    copies.emplace_back(context, Location::in(to, target), Location::in(from, source));
    return copies;
  }

  // Each byte keeps its offset, and the gaps of an image or a crop are left out.
  checked_range(0, from.size(), to.size());
  const Layouts parts = common_bytes(to.layouts(), from.layouts());
  for (const Layout& part : parts)
    copies.emplace_back(context, Location::in(to, part), Location::in(from, part));
  // One part must not overwrite what another reads either.
  if (may_overlap(to, from)) {
    for (const Layout& written : parts) {
      for (const Layout& read : parts)
        require_apart(Location::in(to, written), Location::in(from, read));
    }
  }
  return copies;
}

// The same memory, or new memory of the same kind, as the other workspace would have it.
Request request_in(const Workspace& to, const Allocation& allocation) {
  Request request = allocation.request_again();
  Policy& policy = request.policy;
  policy.kernel_alignment = std::max(policy.kernel_alignment, to.policy().kernel_alignment);
  policy.route = ZCOPY_ROUTE_AUTO;
  policy.force_staging = to.policy().force_staging;
  policy.require_in_place |= to.policy().require_in_place;
  // An adopted cl_mem cannot come along, but the host memory under it can.
  if (request.is(kClMem))
    request.source = request.host != nullptr ? Source(HostMemory()) : NewMemory();
  return request;
}

zcopy_transfer move_within_context(Buffer& buffer, const std::shared_ptr<Workspace>& to) {
  const zcopy_transfer how = within_context(buffer, *to);
  const Queue& queue = *to->queue();
  buffer.hand_to(to->queue());
  cl_mem mem = buffer.allocation().mem;
  // A bound buffer's bytes are the host's, and its next run takes them where they are needed.
  if (how == ZCOPY_TRANSFER_MIGRATED && mem != nullptr && !buffer.is_bound()) {
    before_command(buffer.storage(), queue, Layout::of(buffer.view().range));
    check(clEnqueueMigrateMemObjects(queue.get(), 1, &mem, 0, 0, nullptr, nullptr),
          "clEnqueueMigrateMemObjects");
    queue.barrier();
  }
  buffer.set_workspace(to);
  return how;
}

// For memory that only its own context can use.
zcopy_transfer move_by_copy(Buffer& buffer, const std::shared_ptr<Workspace>& to,
                            const Request& request) {
  const Layout* image = buffer.image();
  const Buffer::Ptr moved =
      image != nullptr ? allocate_image(to, *image, request.device_access, request.policy, false)
                       : open_buffer(to, request);
  const zcopy_transfer how = transfer(*moved, buffer);
  replace_memory(buffer, *moved);
  return how;
}

// One device writes its results back to the memory, which is then wrapped for the other.
zcopy_transfer move_by_rewrapping(Buffer& buffer, const std::shared_ptr<Workspace>& to,
                                  const Request& request) {
  const bool was_in_place = is_in_place(buffer);
  reopen(buffer, to, request);
  return was_in_place && is_in_place(buffer) ? ZCOPY_TRANSFER_SHARED : ZCOPY_TRANSFER_BOUNCED;
}

}  // namespace

zcopy_transfer query_transfer(Workspace& to, Workspace& from) {
  const bool one_context = from.context() == to.context();
  if ((one_context && from.device().id == to.device().id) ||
      (works_in_place(from) && works_in_place(to))) {
    return ZCOPY_TRANSFER_SHARED;
  }
  return one_context ? ZCOPY_TRANSFER_MIGRATED : ZCOPY_TRANSFER_BOUNCED;
}

zcopy_transfer transfer(Buffer& to, Buffer& from) {
  require_attached(to);
  require_attached(from);
  const bool one_context = to.workspace().context() == from.workspace().context();
  const bool is_direct = one_context || is_in_place(to) || is_in_place(from);
  // The side that is not in place issues the command, on the other's very bytes.
  const Buffer& issuer = one_context || is_in_place(from) ? to : from;
  const std::vector<Copy> copies = copies_for(issuer.workspace().context(), to, from);
  // bounce() knows only plain bytes. It makes copies of its own, which those above have checked.
  const bool are_plain = from.view().layouts.empty() && to.view().layouts.empty();
  if (is_direct || !are_plain) {
    for (const Copy& copy : copies) copy.run(issuer.workspace(), *issuer.queue());
  } else {
    bounce(to, from);
  }
  if (one_context) return within_context(from, to.workspace());
  return is_direct ? ZCOPY_TRANSFER_SHARED : ZCOPY_TRANSFER_BOUNCED;
}

zcopy_transfer move(Buffer& buffer, const std::shared_ptr<Workspace>& to) {
  require_allowed(buffer, ZCOPY_ACTION_MOVE);
  if (buffer.workspace().context() == to->context()) return move_within_context(buffer, to);
  if (buffer.kind() != Buffer::Kind::kRoot) {
    fail(ZCOPY_ERROR_UNSUPPORTED,
         "a view or a pool's buffer cannot move to another context; use zcopy_buffer_transfer");
  }
  const Request request = request_in(*to, buffer.allocation());
  if (request.is(kNew)) return move_by_copy(buffer, to, request);
  return move_by_rewrapping(buffer, to, request);
}

}  // namespace zcopy::core
