#include "buffer/buffer.hpp"

namespace zcopy::core {
namespace {

[[noreturn]] void refuse_overlap(Range addresses, const Claimant& other) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): only printed.
  const auto pointer = [](size_t address) { return reinterpret_cast<const void*>(address); };
  const char* fix = !other.storage ? "is still being released; wait for its release callback"
                    : other.storage->origin() == Storage::Origin::kBound
                        ? "is bound to a zcopy_io; unbind it first"
                        : "is already a buffer; use that buffer, or release it first";
  fail(ZCOPY_ERROR_OVERLAP, "the ", addresses.bytes, " bytes at ", pointer(addresses.offset),
       " overlap the ", other.addresses.bytes, " bytes at ", pointer(other.addresses.offset),
       ", memory that ", fix);
}

// Two readers of the same bytes cannot disagree, so they may have one storage.
bool can_share(const Storage& storage, const Workspace& workspace, const Request& request) {
  return storage.origin() == Storage::Origin::kWrapped && storage.size() == request.bytes &&
         !writes(storage.device_access()) && !writes(request.device_access) &&
         storage.workspace().context() == workspace.context();
}

std::shared_ptr<Storage> wrap_storage(const std::shared_ptr<Workspace>& workspace,
                                      const Request& request) {
  const Range addresses{address_of(request.host), request.bytes};
  for (;;) {
    auto [storage, other] = Storage::open(workspace, Storage::Origin::kWrapped, request);
    if (storage) return storage;
    if (!other->storage) refuse_overlap(addresses, *other);
    if (!other->storage->ready()) continue;
    if (other->addresses.offset != addresses.offset ||
        !can_share(*other->storage, *workspace, request) ||
        choose(*workspace, request).placement != other->storage->choice().placement) {
      refuse_overlap(addresses, *other);
    }
    if (other->storage->add_owner()) return other->storage;
  }
}

}  // namespace

Range host_addresses(const void* pointer, size_t bytes) {
  if (pointer == nullptr && bytes > 0) {
    fail(ZCOPY_ERROR_NULL_POINTER, "the pointer to ", bytes,
         " bytes is null; pass allocated memory, or a size of zero");
  }
  if (bytes > UINTPTR_MAX - address_of(pointer)) {
    fail(ZCOPY_ERROR_TOO_LARGE, bytes, " bytes at ", pointer,
         " run past the end of the address space; check how the size was computed");
  }
  return {address_of(pointer), bytes};
}

Range checked_range(size_t offset, size_t bytes, size_t size) {
  if (offset > size || bytes > size - offset) {
    fail(ZCOPY_ERROR_OUT_OF_RANGE, bytes, " bytes at offset ", offset,
         " reach outside a buffer of ", size,
         " bytes; offsets and sizes are in bytes, and must stay inside the buffer");
  }
  return {offset, bytes};
}

Request wrap_request(const Workspace& workspace, const void* host, size_t bytes,
                     zcopy_access device_access, const zcopy_buffer_options& options) {
  check_size(workspace.device(), bytes);
  host_addresses(host, bytes);
  return {.host = static_cast<std::byte*>(const_cast<void*>(host)),
          .bytes = bytes,
          .device_access = device_access,
          .policy = workspace.policy().with(options),
          .has_contents = keeps_bytes(device_access)};
}

std::shared_ptr<Buffer> Buffer::wrap(const std::shared_ptr<Workspace>& workspace, void* host,
                                     size_t bytes, zcopy_access device_access,
                                     const zcopy_buffer_options& options) {
  auto buffer = std::make_shared<Buffer>(workspace, options);
  buffer->storage_ =
      wrap_storage(workspace, wrap_request(*workspace, host, bytes, device_access, options));
  return buffer;
}

std::shared_ptr<Buffer> Buffer::allocate(const std::shared_ptr<Workspace>& workspace, size_t bytes,
                                         zcopy_access device_access,
                                         const zcopy_buffer_options& options) {
  check_size(workspace->device(), bytes);
  auto buffer = std::make_shared<Buffer>(workspace, options);
  HostBlock block = allocate_host_block(bytes);
  const Request request{.host = block.get(),
                        .bytes = bytes,
                        .device_access = device_access,
                        .policy = workspace->policy().with(options),
                        .has_contents = false};
  auto [storage, other] =
      Storage::open(workspace, Storage::Origin::kAllocated, request, std::move(block));
  if (!storage) refuse_overlap({address_of(request.host), bytes}, *other);
  buffer->storage_ = std::move(storage);
  return buffer;
}

Buffer::Buffer(std::shared_ptr<Workspace> workspace, const zcopy_buffer_options& options)
    : workspace_(std::move(workspace)),
      release_callback_(options.release_callback),
      release_user_data_(options.release_user_data) {}

void* Buffer::map(Range range, zcopy_access access, Events after, Event* done) {
  return storage_->map(this, queue(), checked_range(range.offset, range.bytes, size()), access,
                       after, done);
}

void Buffer::unmap(Events after, Event* done) { storage_->unmap(this, queue(), after, done); }

void Buffer::release() {
  released_ = true;
  std::function<void()> then;
  if (release_callback_ != nullptr) {
    then = [callback = release_callback_, data = release_user_data_] { callback(data); };
  }
  storage_->remove_owner(this, queue(), std::move(then));
}

}  // namespace zcopy::core
