#include "buffer/backing.hpp"

#include "buffer/open.hpp"
#include "storage/imports.hpp"
#include "storage/mapping.hpp"

namespace zcopy::core {
namespace {

// The memory goes on being used, so its old callback must wait for the end of that.
void set_same_backing(Buffer& buffer, const Request& request, std::function<void()> callback) {
  const Allocation& old = buffer.allocation();
  // An adopted cl_mem ignores the options that choose a route.
  const bool is_adopted = old.request.is(kClMem);
  const bool asks_for_route =
      request.policy.force_staging || request.policy.route != ZCOPY_ROUTE_AUTO;
  if (request.policy != old.request.policy || (is_adopted && asks_for_route)) {
    if (old.origin != Origin::kWrapped || !old.keep.expired()) {
      fail(ZCOPY_ERROR_INVALID_ARGUMENT,
           "the pointer is to memory that the buffer itself owns, so only its release callback can "
           "change; make a new buffer with the new options");
    }
    const std::shared_ptr<Queue> queue = buffer.queue();
    reopen(buffer, buffer.shared_workspace(), request);
    buffer.hand_to(queue);
  }
  std::function<void()> old_callback = buffer.set_release_callback(std::move(callback));
  if (old_callback)
    add_release_callbacks(buffer.storage(), {std::make_shared<Finally>(std::move(old_callback))});
}

}  // namespace

void set_backing(Buffer& buffer, const Request& request, std::function<void()> release_callback) {
  if (buffer.kind() != Buffer::Kind::kRoot || buffer.image() != nullptr) {
    fail(ZCOPY_ERROR_UNSUPPORTED,
         "a view or an image cannot be given a new backing; wrap the memory as a new buffer");
  }
  check_step(buffer.storage(), Step::kMove);
  if (request.bytes > 0 && request.addresses() == buffer.allocation().addresses())
    return set_same_backing(buffer, request, std::move(release_callback));

  // The release of the old backing would free the new one's memory, or tell the caller to.
  if (request.addresses().overlaps(buffer.allocation().addresses())) {
    fail(ZCOPY_ERROR_OVERLAP,
         "the new backing overlaps the old one; pass other memory, or the very same pointer and "
         "size");
  }

  const Buffer::Ptr other = open_buffer(buffer.shared_workspace(), request);
  other->hand_to(buffer.queue());
  if (buffer.is_bound()) other->bind();
  buffer.swap_memory(*other);
  // `other` now has the old memory, and so gets the old callback.
  std::function<void()> old_callback = buffer.set_release_callback(std::move(release_callback));
  other->set_release_callback(std::move(old_callback));
  other->release();
}

void replace_memory(Buffer& buffer, Buffer& replacement) {
  if (buffer.is_bound()) replacement.bind();
  buffer.swap_memory(replacement);
  replacement.release();
}

void reopen(Buffer& buffer, const std::shared_ptr<Workspace>& workspace, Request request) {
  request.has_contents = true;
  Request old_request = buffer.allocation().request_again();
  old_request.has_contents = true;
  // What can be foreseen is refused before anything changes.
  const Choice choice = choice_for(*workspace, request, &buffer);
  OtherImports(buffer.storage()).require_no_active_rival(choice);

  const bool was_bound = buffer.is_bound();
  const std::shared_ptr<Queue> old_queue = buffer.queue();
  // Those of other buffers that had the same memory. It is not free until this one goes too.
  const ReleaseCallbacks waiting = release_callbacks_of(buffer.storage());
  const auto open_in = [&](const std::shared_ptr<Workspace>& place, const Request& wanted) {
    const Buffer::Ptr opened = open_buffer_again(place, wanted);
    buffer.swap_memory(*opened);
    add_release_callbacks(buffer.storage(), waiting);
  };

  // OpenCL allows one buffer over the memory at a time, so the old one must go first.
  FirstFailure failure;
  failure.attempt(
      [&] { drop_root(buffer.storage(), *buffer.view().root, {Release::Need::kBytes}); });
  failure.attempt([&] { open_in(workspace, request); });
  if (buffer.view().root->is_gone()) {
    failure.attempt([&] {
      open_in(buffer.shared_workspace(), old_request);
      buffer.hand_to(old_queue);
    });
  }
  if (was_bound) failure.attempt([&] { buffer.bind(); });
  failure.rethrow();
}

}  // namespace zcopy::core
