// Giving a Buffer its storage: a new one, or one that it can share with others.
#include "buffer/buffer.hpp"
#include "buffer/overlap.hpp"

namespace zcopy::core {
namespace {

using Origin = Storage::Origin;

constexpr const char* kOverlapReason =
    "it overlaps other memory that is wrapped or bound, and OpenCL allows one buffer over any "
    "byte; use arrays that start at the same address in one context, or that do not overlap";

[[noreturn]] void refuse_overlap(Range addresses, const Claimant& other) {
  const char* fix = !other.storage || !other.storage->is_open()
                        ? "is still being released; wait for its release callback"
                    : other.storage->origin() == Origin::kPointer
                        ? "is bound to a zcopy_io; unbind it first"
                        : "is already a buffer; make a view of that buffer, or release it first";
  fail(ZCOPY_ERROR_OVERLAP, "the ", addresses.bytes, " bytes at ", pointer_to(addresses.offset),
       " overlap the ", other.addresses.bytes, " bytes at ", pointer_to(other.addresses.offset),
       ", memory that ", fix);
}

// Two readers of the very same bytes cannot disagree.
bool is_twin(const Claimant& other, const Request& request) {
  const Storage& storage = *other.storage;
  return storage.origin() == Origin::kWrapped && request.is(kHostMemory) &&
         !storage.request().is(kImage) && other.addresses == request.addresses() &&
         !writes(storage.device_access()) && !writes(request.device_access);
}

bool can_share(const Claimant& twin, Workspace& workspace, Request request) {
  if (!twin.exclusive && request.policy.route == ZCOPY_ROUTE_AUTO)
    request.unshareable = kOverlapReason;
  return twin.storage->workspace().context() == workspace.context() &&
         choose(workspace.site(), request).route == twin.storage->choice().route;
}

}  // namespace

std::function<void()> callback_of(const zcopy_buffer_options& options) {
  if (options.release_callback == nullptr) return nullptr;
  return
      [callback = options.release_callback, data = options.release_user_data] { callback(data); };
}

void Buffer::hold(std::shared_ptr<Storage> storage, std::shared_ptr<Holder> holder, bool holds) {
  storage_ = std::move(storage);
  holder_ = std::move(holder);
  holds_ = holds;
  range_ = {0, storage_->size()};
  mem_ = storage_->mem();
}

Buffer::Ptr Buffer::open(const std::shared_ptr<Workspace>& workspace, const Request& request,
                         const zcopy_buffer_options& options) {
  auto buffer = std::make_shared<Buffer>(workspace);
  const auto holder = std::make_shared<Holder>(workspace->queue(), false);
  const Range addresses = request.addresses();
  const Origin origin = request.is_new() || (request.is(kClMem) && request.host == nullptr)
                            ? Origin::kAllocated
                            : Origin::kWrapped;
  std::function<void()> callback = callback_of(options);
  std::shared_ptr<Storage> storage;
  // Another thread may open or close a storage for the same memory meanwhile.
  while (!storage) {
    Request served = request;
    std::vector<Claimant> twins;
    if (const auto other = find_conflict(addresses, true, When::kEver, [&](const Claimant& next) {
          return is_twin(next, request) && (twins.push_back(next), true);
        })) {
      refuse_overlap(addresses, *other);
    }
    for (const Claimant& twin : twins) {
      if (!storage && can_share(twin, *workspace, request) && twin.storage->add_holder(holder))
        storage = twin.storage;
      if (twin.exclusive && twin.storage->is_open()) served.unshareable = kOverlapReason;
    }
    if (!storage) storage = Storage::open(workspace, origin, served, holder);
    for (const Claimant& other : storage ? std::vector<Claimant>() : claimants_of(addresses)) {
      // A twin that has just been opened can be shared, and one that is closing soon goes.
      if (other.exclusive &&
          !(other.storage && is_twin(other, request) && other.storage->outwait()))
        refuse_overlap(addresses, other);
    }
  }
  buffer->hold(std::move(storage), holder);
  buffer->release_callback_ = std::move(callback);
  return buffer;
}

// Any other overlap with a buffer can be staged only if nobody writes, since otherwise there would
// be two versions of the bytes.
Buffer::Ptr Buffer::at_pointer(const std::shared_ptr<Workspace>& workspace,
                               const Request& request) {
  const Range addresses = request.addresses();
  Ptr found;
  const auto conflict = find_conflict(
      addresses, writes(request.device_access), When::kEver, [&](const Claimant& other) {
        const auto holder = !found && other.storage->starts_with(addresses, workspace->context())
                                ? other.storage->first_holder()
                                : nullptr;
        if (holder)
          (found = std::make_shared<Buffer>(workspace))->hold(other.storage, holder, false);
        return holder != nullptr;
      });
  if (conflict) {
    fail(ZCOPY_ERROR_OVERLAP, "the ", request.bytes, " bytes at ", request.host,
         " overlap a buffer of ", conflict->addresses.bytes,
         " bytes; bind that buffer itself, or release it first");
  }
  return found;
}

Buffer::Ptr Buffer::open_pointer(const std::shared_ptr<Workspace>& workspace,
                                 const std::shared_ptr<Queue>& queue, Request request) {
  if (Ptr found = at_pointer(workspace, request)) return found;
  auto buffer = std::make_shared<Buffer>(workspace);
  const auto holder = std::make_shared<Holder>(queue, true);
  std::shared_ptr<Storage> storage;
  while (!storage && !(storage = Storage::open(workspace, Origin::kPointer, request, holder))) {
    request.unshareable = kOverlapReason;
    // Another io may have bound the same array, as when one model's output is the next one's input.
    for (const Claimant& other : claimants_of(request.addresses())) {
      Storage* theirs = other.storage.get();
      if (!other.exclusive || theirs == nullptr || !theirs->is_open() ||
          theirs->origin() != Origin::kPointer || other.addresses != request.addresses() ||
          &theirs->workspace() != workspace.get()) {
        continue;
      }
      if (covers(theirs->device_access(), request.device_access)) {
        if (theirs->request().has_layout_for(request) && theirs->add_holder(holder))
          storage = other.storage;
      } else if (theirs->evict()) {
        // That io will find the new, writable storage at its next run.
        request.unshareable = nullptr;
      }
    }
  }
  buffer->hold(std::move(storage), holder);
  return buffer;
}

void Buffer::set_backing(const Request& request, const zcopy_buffer_options& options) {
  if (parent_ || storage_->request().is(kImage)) {
    fail(ZCOPY_ERROR_UNSUPPORTED,
         "a view or an image cannot be given a new backing; wrap the memory as a new buffer");
  }
  storage_->check(Step::kMove);
  if (request.host == storage_->host() && request.bytes == size()) return;
  const Ptr next = open(workspace_, request, {});
  next->hand_to(queue());
  if (is_bound()) next->bind();
  FirstFailure failure;
  failure.attempt([&] {
    storage_->drop_holder(*holder_, this, std::exchange(release_callback_, callback_of(options)));
  });
  next->released_ = true;
  hold(next->storage_, next->holder_);
  failure.rethrow();
}

void Buffer::take_over(Buffer& other) {
  if (is_bound()) other.bind();
  FirstFailure failure;
  failure.attempt([&] { storage_->drop_holder(*holder_, this, nullptr); });
  other.released_ = true;
  workspace_ = other.workspace_;
  hold(other.storage_, other.holder_);
  failure.rethrow();
}

void Buffer::reopen(const std::shared_ptr<Workspace>& workspace, const Request& request) {
  FirstFailure failure;
  failure.attempt([&] { storage_->drop_holder(*holder_, this, nullptr); });
  try {
    take_over(*open(workspace, request, {}));
  } catch (...) {
    // The memory holds the contents, so the buffer can go back to where it was.
    take_over(*open(workspace_, request, {}));
    throw;
  }
  failure.rethrow();
}

}  // namespace zcopy::core
