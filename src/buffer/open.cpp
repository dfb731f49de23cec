#include "buffer/open.hpp"

#include "storage/binding.hpp"
#include "storage/hand_overs.hpp"
#include "storage/imports.hpp"
#include "storage/overlap.hpp"
#include "storage/registry.hpp"

namespace zcopy::core {
namespace {

constexpr const char* kOverlapReason =
    "it overlaps other memory that is wrapped or bound, and OpenCL allows one buffer over any "
    "byte; use arrays that start at the same address in one context, or that do not overlap";

[[noreturn]] void refuse_overlap(Range addresses, const Claimant& other) {
  const char* fix = "is already a buffer; make a view of that buffer, or release it first";
  if (!other.storage || !other.storage->is_open()) {
    fix = "is still being released; wait for its release callback";
  } else if (other.storage->allocation().origin == Origin::kPointer) {
    fix = "is bound to a zcopy_io; unbind it first";
  }
  fail(ZCOPY_ERROR_OVERLAP, "the ", addresses.bytes, " bytes at ", pointer_to(addresses.offset),
       " overlap the ", other.range.bytes, " bytes at ", pointer_to(other.range.offset),
       ", memory that ", fix);
}

// Whether it is the storage of a binding of the very same array, in that workspace.
bool is_same_pointer(const Claimant& other, const Workspace& workspace, const Request& request) {
  const Allocation& theirs = other.storage->allocation();
  return theirs.origin == Origin::kPointer && other.range == request.addresses() &&
         theirs.workspace.get() == &workspace;
}

// Null if an exclusive claim is in the way.
std::shared_ptr<Storage> open_storage(const std::shared_ptr<Workspace>& workspace, Origin origin,
                                      const Request& request, const std::shared_ptr<Root>& root) {
  const auto can_be_shared = [&](const Claimant& other) {
    return origin == Origin::kPointer && request.unshareable == nullptr &&
           is_same_pointer(other, *workspace, request) &&
           other.storage->allocation().request.has_layout_for(request);
  };
  logging_failure("dropping cached pointers",
                  [&] { drop_cached_over(request.addresses(), can_be_shared); });
  return workspace->spare_memory().freeing_if_needed(
      [&] { return Storage::open(workspace, origin, request, root); });
}

Origin origin_of(const Request& request) {
  const bool is_device_memory = request.is(kClMem) && request.host == nullptr;
  return request.is_new() || is_device_memory ? Origin::kAllocated : Origin::kWrapped;
}

// The request as it must be if the driver has the addresses already, for another read-only buffer.
Request beside_another_buffer(Request request) {
  request.unshareable = kOverlapReason;
  // Only the caller's own memory is sure to last without `keep`, which the alias would replace.
  if (request.is(kHostMemory) && !request.keep) request.alias = map_again(request.addresses());
  return request;
}

bool is_exclusive_buffer(const Claimant& other) {
  return other.exclusive && other.storage &&
         other.storage->allocation().origin != Origin::kPointer && other.storage->is_open();
}

// Whether a further read-only buffer can have the cl_mem of one that overlaps it.
bool can_share(const Claimant& other, Workspace& workspace, const Request& request) {
  const Allocation& theirs = other.storage->allocation();
  if (theirs.origin != Origin::kWrapped || other.range != request.addresses()) return false;
  if (!request.is(kHostMemory) || theirs.request.is(kImage)) return false;
  if (theirs.workspace->context() != workspace.context()) return false;
  // Then it would meet whatever the driver refused the other.
  if (theirs.request.policy == request.policy) return true;
  // Otherwise it must be what the request would get in the other's place.
  const bool is_beside = !other.exclusive && request.policy.route == ZCOPY_ROUTE_AUTO;
  const Choice choice =
      choose(workspace.site(), is_beside ? beside_another_buffer(request) : request);
  return choice.route == theirs.choice.route;
}

// Throws if a buffer over the request's memory forbids another.
void require_compatible(const Claimant& other, const Request& request) {
  const Allocation& theirs = other.storage->allocation();
  if (theirs.origin == Origin::kPointer) return;
  // An adopted cl_mem has the addresses already, and OpenCL allows no second one over them.
  const bool is_second_cl_mem = request.is(kClMem) && other.exclusive;
  if (is_second_cl_mem || always_conflicts(theirs, writes(request.device_access)))
    refuse_overlap(request.addresses(), other);
}

// The end of such a map uploads to its own cl_mem alone, so a new one would miss what the host
// writes.
void require_no_write_map(const Claimant& other, Range addresses) {
  const Range common = addresses.intersection(other.range);
  if (!other.storage->lock()->maps.is_written({common.offset - other.range.offset, common.bytes}))
    return;
  fail(ZCOPY_ERROR_OVERLAP, "some of the ", addresses.bytes, " bytes at ",
       pointer_to(addresses.offset),
       " are mapped for writing through another buffer; unmap that first");
}

// For an exclusive claim that is not an open buffer's. Throws unless it has gone on return.
void await_claim(const Claimant& other, const Request& request) {
  // Threads may wrap and release the same read-only memory at any time, so that is no error.
  const bool both_read = other.storage && other.storage->allocation().is_read_only_buffer() &&
                         !writes(request.device_access);
  if (!both_read || !await_end_of(other)) refuse_overlap(request.addresses(), other);
}

enum class Opening { kFirst, kAgain };

// Null if another thread has claimed or released some of the memory meanwhile.
std::shared_ptr<Storage> share_or_open(const std::shared_ptr<Workspace>& workspace,
                                       const Request& request, const std::shared_ptr<Root>& root,
                                       Opening opening) {
  const Range addresses = request.addresses();
  const std::vector<Claimant> others = open_claimants_of(addresses);
  for (const Claimant& other : others) require_compatible(other, request);
  const auto shared = std::ranges::find_if(
      others, [&](const Claimant& other) { return can_share(other, *workspace, request); });
  for (auto other = others.begin(); other != others.end(); ++other) {
    if (opening == Opening::kFirst && other != shared) require_no_write_map(*other, addresses);
  }
  if (shared != others.end()) return add_root(*shared->storage, root) ? shared->storage : nullptr;

  const Origin origin = origin_of(request);
  if (std::ranges::none_of(others, is_exclusive_buffer)) {
    if (auto storage = open_storage(workspace, origin, request, root)) return storage;
    // A bound pointer, or a release that is under way, has the addresses.
    if (opening == Opening::kFirst) {
      for (const Claimant& other : claimants_of(addresses)) {
        if (other.exclusive && !is_exclusive_buffer(other)) await_claim(other, request);
      }
      return nullptr;
    }
  }
  return open_storage(workspace, origin, beside_another_buffer(request), root);
}

Buffer::Ptr open_root(const std::shared_ptr<Workspace>& workspace, const Request& request,
                      Opening opening) {
  auto buffer = std::make_shared<Buffer>(workspace, Buffer::Kind::kRoot);
  const auto root = std::make_shared<Root>(workspace->queue(), Root::Role::kUnbound);
  // Opening an import takes its bytes, so the file's other imports come first.
  const OtherImports other_imports(request);
  if (!other_imports.empty())
    other_imports.require_no_active_rival(choose(workspace->site(), request));
  const bool follows_run = other_imports.order_before(*root->queue);

  std::shared_ptr<Storage> storage;
  while (!storage) storage = share_or_open(workspace, request, root, opening);
  buffer->set_view(View::whole(std::move(storage), root));

  // The driver may have refused the route that was foreseen. No kernel has had the buffer, so
  // dropping it writes nothing.
  OtherImports(buffer->storage()).require_no_active_rival(buffer->allocation().choice);
  if (follows_run) {
    // A copy has taken its first contents as it was made, perhaps before that run had written them.
    follow_other_imports(buffer->storage(), *root->queue);
    Locked state = buffer->storage().lock();
    hand_all_to_device(state, *root->queue);
    root->queue->barrier();
  }
  return buffer;
}

}  // namespace

std::function<void()> callback_of(const zcopy_buffer_options& options) {
  if (options.release_callback == nullptr) return nullptr;
  return
      [callback = options.release_callback, data = options.release_user_data] { callback(data); };
}

Buffer::Ptr open_buffer(const std::shared_ptr<Workspace>& workspace, const Request& request,
                        std::function<void()> release_callback) {
  Buffer::Ptr buffer = open_root(workspace, request, Opening::kFirst);
  buffer->set_release_callback(std::move(release_callback));
  return buffer;
}

Buffer::Ptr open_buffer_again(const std::shared_ptr<Workspace>& workspace, const Request& request) {
  return open_root(workspace, request, Opening::kAgain);
}

Choice choice_for(Workspace& workspace, const Request& request, const Buffer* leaving) {
  if (writes(request.device_access)) return choose(workspace.site(), request);
  bool is_beside = false;
  for (const Claimant& other : open_claimants_of(request.addresses())) {
    if (leaving != nullptr && other.storage.get() == &leaving->storage()) {
      const Ownership ownership = other.storage->ownership();
      if (ownership.unbound + ownership.bound == 1) continue;
    }
    // Nothing can be wrapped over those, so the question is about the memory alone.
    const Allocation& theirs = other.storage->allocation();
    if (leaving == nullptr && !theirs.is_read_only_buffer()) continue;
    if (can_share(other, workspace, request)) return theirs.choice;
    is_beside |= other.exclusive;
  }
  return choose(workspace.site(), is_beside ? beside_another_buffer(request) : request);
}

Buffer::Ptr buffer_at_pointer(const std::shared_ptr<Workspace>& workspace, const Request& request) {
  std::vector<Claimant> others = open_claimants_of(request.addresses());
  // Read-only buffers may overlap, so several may serve. The oldest does.
  std::ranges::sort(others, {}, &Claimant::number);
  Buffer::Ptr found;
  for (const Claimant& other : others) {
    const Allocation& theirs = other.storage->allocation();
    if (!found && theirs.can_serve_pointer(request.addresses(), workspace->context())) {
      std::shared_ptr<Root> root = other.storage->lock()->roots.first();
      // Another thread has just released it.
      if (!root) continue;
      found = std::make_shared<Buffer>(workspace, Buffer::Kind::kPointer);
      found->set_view(View::whole(other.storage, std::move(root)));
    } else if (always_conflicts(theirs, writes(request.device_access))) {
      // A staged copy of the pointer would be a second version of the buffer's bytes.
      fail(ZCOPY_ERROR_OVERLAP, "the ", request.bytes, " bytes at ", request.host,
           " overlap a buffer of ", other.range.bytes,
           " bytes; bind that buffer itself, or release it first");
    }
  }
  return found;
}

Buffer::Ptr open_pointer(const std::shared_ptr<Workspace>& workspace,
                         const std::shared_ptr<Queue>& queue, Request request) {
  if (Buffer::Ptr found = buffer_at_pointer(workspace, request)) return found;
  auto buffer = std::make_shared<Buffer>(workspace, Buffer::Kind::kRoot);
  const auto root = std::make_shared<Root>(queue, Root::Role::kBound);
  std::shared_ptr<Storage> storage = open_storage(workspace, Origin::kPointer, request, root);
  while (!storage) {
    request.unshareable = kOverlapReason;
    // Another io may have bound the same array, as when one model's output is the next one's input.
    for (const Claimant& other : open_claimants_of(request.addresses())) {
      if (!other.exclusive || !is_same_pointer(other, *workspace, request)) continue;
      const Request& theirs = other.storage->allocation().request;
      if (!covers(theirs.device_access, request.device_access)) {
        // That io will find the new, writable storage at its next run.
        if (evict(*other.storage)) request.unshareable = nullptr;
      } else if (theirs.has_layout_for(request) && add_root(*other.storage, root)) {
        storage = other.storage;
      }
    }
    if (!storage) storage = open_storage(workspace, Origin::kPointer, request, root);
  }
  buffer->set_view(View::whole(std::move(storage), root));
  return buffer;
}

}  // namespace zcopy::core
