#include "stream/transfer.hpp"

#include <algorithm>
#include <array>

#include "buffer/copy.hpp"
#include "buffer/requests.hpp"

namespace zcopy::core {
namespace {

bool works_in_place(Workspace& workspace) { return workspace.site().probe.wraps_pages_in_place(); }
bool is_in_place(const Buffer& buffer) {
  return buffer.storage().choice().placement == ZCOPY_IN_PLACE;
}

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
    HostBlock pageable;
    Event written;
  };
  const auto source = from.queue();
  const auto target = to.queue();
  std::array<Slot, 2> slots;
  FirstFailure failure;
  failure.attempt([&] {
    for (size_t offset = 0; offset < from.size(); offset += kBlock) {
      Slot& slot = slots[offset / kBlock % slots.size()];
      if (!slot.pinned && !slot.pageable) slot.pinned = from.workspace().pinned().lease();
      if (!slot.pinned && !slot.pageable) slot.pageable = allocate_host_block(kBlock);
      if (slot.pinned) PinnedPool::wait_until_free(*source, *slot.pinned);
      if (slot.written) target->wait(slot.written.get());
      const Location host{nullptr, slot.pinned ? slot.pinned->host : slot.pageable.get(), 0, 0};
      const size_t bytes = std::min(kBlock, from.size() - offset);
      Copy(source->context(), host, {&from, nullptr, offset, 0}, bytes)
          .run(from.workspace(), *source);
      Copy(target->context(), {&to, nullptr, offset, 0}, host, bytes)
          .run(to.workspace(), *target, {}, &slot.written);
    }
  });
  failure.attempt([&] { target->wait(); });
  failure.rethrow();
}

// The same memory, or new memory of the same kind, as the other workspace would have it.
Request request_in(const Workspace& to, const Storage& storage) {
  Request request = storage.request();
  request.policy.kernel_alignment =
      std::max(request.policy.kernel_alignment, to.policy().kernel_alignment);
  request.policy.route = ZCOPY_ROUTE_AUTO;
  request.policy.force_staging = to.policy().force_staging;
  request.policy.require_in_place |= to.policy().require_in_place;
  if (request.is(kClMem))
    request.source = request.host != nullptr ? Source(HostMemory()) : NewMemory();
  request.has_contents = !request.is(kNew);
  request.unshareable = nullptr;
  return request;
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
  checked_range(0, from.size(), to.size());
  const bool one_context = to.workspace().context() == from.workspace().context();
  const bool direct = one_context || is_in_place(to) || is_in_place(from);
  // The side that is not in place issues the command, on the other's very bytes.
  const Buffer& issuer = one_context || is_in_place(from) ? to : from;
  const auto* image = from.storage().request().as<HostImage>();
  const auto* target_image = to.storage().request().as<HostImage>();
  const bool by_rows = image != nullptr && target_image != nullptr;
  const Copy copy(issuer.workspace().context(),
                  {&to, nullptr, 0, by_rows ? target_image->row_pitch : 0},
                  {&from, nullptr, 0, by_rows ? image->row_pitch : 0},
                  by_rows ? image->row_bytes() : from.size(), by_rows ? image->height : 1);
  direct || image != nullptr || target_image != nullptr
      ? copy.run(issuer.workspace(), *issuer.queue())
      : bounce(to, from);
  if (one_context) return within_context(from, to.workspace());
  return direct ? ZCOPY_TRANSFER_SHARED : ZCOPY_TRANSFER_BOUNCED;
}

zcopy_transfer move(Buffer& buffer, const std::shared_ptr<Workspace>& to) {
  buffer.require_attached();
  buffer.storage().check(Step::kMove);
  if (buffer.workspace().context() == to->context()) {
    const zcopy_transfer how = within_context(buffer, *to);
    buffer.hand_to(to->queue());
    if (cl_mem mem = buffer.storage().mem();
        mem != nullptr && !buffer.is_bound() && how == ZCOPY_TRANSFER_MIGRATED) {
      buffer.storage().use_on(*to->queue());
      check(clEnqueueMigrateMemObjects(to->queue()->get(), 1, &mem, 0, 0, nullptr, nullptr),
            "clEnqueueMigrateMemObjects");
      to->queue()->barrier();
    }
    buffer.set_workspace(to);
    return how;
  }

  if (buffer.is_view()) {
    fail(ZCOPY_ERROR_UNSUPPORTED,
         "a view or a pool's buffer cannot move to another context; use zcopy_buffer_transfer");
  }
  const Request request = request_in(*to, buffer.storage());
  if (request.is(kNew)) {
    const std::shared_ptr<Buffer> moved = Buffer::open(to, request, {});
    const zcopy_transfer how = transfer(*moved, buffer);
    buffer.take_over(*moved);
    return how;
  }
  // The caller's memory is written back by one device and then wrapped for the other.
  const bool was_in_place = is_in_place(buffer);
  choose(to->site(), request);
  buffer.reopen(to, request);
  return was_in_place && is_in_place(buffer) ? ZCOPY_TRANSFER_SHARED : ZCOPY_TRANSFER_BOUNCED;
}

}  // namespace zcopy::core
