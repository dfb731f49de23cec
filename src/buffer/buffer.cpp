#include "buffer/buffer.hpp"

namespace zcopy::core {
namespace {

[[noreturn]] void refuse_overlap(Range addresses, const Claimant& other) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): only printed.
  const auto pointer = [](size_t address) { return reinterpret_cast<const void*>(address); };
  const char* fix = !other.storage ? "is still being released; wait for its release callback"
                    : other.storage->origin() == Storage::Origin::kBound
                        ? "is bound to a zcopy_io; unbind it first"
                        : "is already a buffer; make a view of that buffer, or release it first";
  fail(ZCOPY_ERROR_OVERLAP, "the ", addresses.bytes, " bytes at ", pointer(addresses.offset),
       " overlap the ", other.addresses.bytes, " bytes at ", pointer(other.addresses.offset),
       ", memory that ", fix);
}

// Two readers of the same bytes cannot disagree, so they may have one storage.
bool can_share(const Storage& storage, Workspace& workspace, const Request& request) {
  return storage.origin() == Storage::Origin::kWrapped && request.source == kHostMemory &&
         !storage.is_image() && storage.size() == request.bytes &&
         !writes(storage.device_access()) && !writes(request.device_access) &&
         storage.workspace().context() == workspace.context() &&
         choose(workspace, request).route == storage.choice().route;
}

std::shared_ptr<Storage> open_storage(const std::shared_ptr<Workspace>& workspace,
                                      const Request& request) {
  const Range addresses{address_of(request.host), request.bytes};
  const bool is_own =
      request.source == kNew || (request.source == kClMem && request.host == nullptr);
  const auto origin = is_own ? Storage::Origin::kAllocated : Storage::Origin::kWrapped;
  for (;;) {
    auto [storage, other] = Storage::open(workspace, origin, request);
    if (storage) return storage;
    if (!other->storage) refuse_overlap(addresses, *other);
    if (!other->storage->ready()) continue;
    if (other->addresses.offset != addresses.offset ||
        !can_share(*other->storage, *workspace, request)) {
      refuse_overlap(addresses, *other);
    }
    if (other->storage->add_owner()) return other->storage;
  }
}

}  // namespace

Range checked_range(size_t offset, size_t bytes, size_t size) {
  if (offset > size || bytes > size - offset) {
    fail(ZCOPY_ERROR_OUT_OF_RANGE, bytes, " bytes at offset ", offset,
         " reach outside a buffer of ", size,
         " bytes; offsets and sizes are in bytes, and must stay inside the buffer");
  }
  return {offset, bytes};
}

std::shared_ptr<Buffer> Buffer::open(const std::shared_ptr<Workspace>& workspace,
                                     const Request& request, const zcopy_buffer_options& options) {
  auto buffer = std::make_shared<Buffer>(workspace);
  buffer->adopt_storage(open_storage(workspace, request), options);
  return buffer;
}

std::shared_ptr<Buffer> Buffer::front(const std::shared_ptr<Buffer>& parent, size_t bytes) {
  parent->require_lasting();
  if (parent->storage_->is_image()) {
    fail(ZCOPY_ERROR_UNSUPPORTED, "an image has no views; wrap each region as an image of its own");
  }
  auto view = std::make_shared<Buffer>(parent->workspace_);
  view->parent_ = parent;
  view->storage_ = parent->storage_;
  view->range_ = parent->in_storage({0, bytes});
  if (bytes > 0)
    view->sub_buffer_ = parent->is_view() ? parent->sub_buffer_ : parent->storage_->handle();
  return view;
}

std::shared_ptr<Buffer> Buffer::view(const std::shared_ptr<Buffer>& parent, Range range) {
  std::shared_ptr<Buffer> view = front(parent, parent->size());
  view->range_ = parent->in_storage(range);
  if (range.bytes < parent->size()) {
    view->sub_buffer_ = view->storage_->add_view(view->range_);
    view->counts_sub_buffer_ = true;
  }
  return view;
}

std::shared_ptr<Buffer> Buffer::for_run(std::shared_ptr<Workspace> workspace,
                                        std::shared_ptr<Queue> queue,
                                        std::shared_ptr<Storage> storage, Range range,
                                        const std::shared_ptr<Buffer>& bound) {
  auto buffer = std::make_shared<Buffer>(std::move(workspace));
  buffer->storage_ = std::move(storage);
  buffer->range_ = range;
  buffer->run_queue_ = std::move(queue);
  if (bound && bound->is_view()) {
    buffer->parent_ = bound;
    buffer->sub_buffer_ = bound->sub_buffer_;
  }
  return buffer;
}

Range Buffer::in_storage(Range range) const {
  return {offset() + checked_range(range.offset, range.bytes, size()).offset, range.bytes};
}

bool Buffer::detached() const {
  return released_ || (parent_ && (parent_->detached() || parent_->storage_ != storage_));
}

void Buffer::require_attached() const {
  if (detached()) {
    fail(ZCOPY_ERROR_RELEASED,
         "this view's parent has been released or given a new backing; "
         "release the view and make a new one");
  }
}

void Buffer::require_lasting() const {
  require_attached();
  if (run_queue_) {
    fail(ZCOPY_ERROR_WRONG_OWNER,
         "the buffer lasts only for its run; to view it or bind it elsewhere, wrap the memory and "
         "bind that buffer");
  }
}

cl_mem Buffer::mem() const {
  if (detached()) return nullptr;
  cl_mem whole = storage_->expose();
  return parent_ ? sub_buffer_ : whole;
}

std::pair<cl_mem, size_t> Buffer::mem_and_offset() const {
  require_attached();
  if (storage_->uses_pointers()) {
    fail(ZCOPY_ERROR_UNSUPPORTED, "the route '", zcopy_route_name(storage_->choice().route),
         "' has no cl_mem; use zcopy_buffer_set_kernel_arg");
  }
  return {storage_->expose(), offset()};
}

void Buffer::set_kernel_argument(cl_kernel kernel, cl_uint index) const {
  require_attached();
  cl_mem own = mem();
  if (own == nullptr && size() > 0 && !storage_->uses_pointers()) {
    fail(ZCOPY_ERROR_UNSUPPORTED, "a view at offset ", offset(),
         " has no cl_mem of its own; use a multiple of ", workspace_->sub_buffer_alignment(),
         ", or give the kernel what zcopy_buffer_mem_offset returns");
  }
  storage_->set_kernel_argument(kernel, index, own, offset());
}

void* Buffer::host_pointer() const {
  return detached() || storage_->host() == nullptr ? nullptr : storage_->host() + offset();
}

void* Buffer::map(Range range, zcopy_access access, Events after, Event* done) {
  require_attached();
  return storage_->map(this, *queue(), in_storage(range), access, after, done);
}

void Buffer::unmap(Events after, Event* done) {
  require_attached();
  storage_->unmap(this, *queue(), after, done);
}

void Buffer::set_backing(const Request& request, const zcopy_buffer_options& options) {
  if (parent_ || storage_->is_image()) {
    fail(ZCOPY_ERROR_UNSUPPORTED,
         "a view or an image cannot be given a new backing; wrap the memory as a new buffer");
  }
  storage_->require_idle();
  if (request.host == storage_->host() && request.bytes == size()) return;
  std::shared_ptr<Storage> next = open_storage(workspace_, request);
  try {
    if (const auto home = storage_->home()) next->hand_to(home, *workspace_->queue());
    if (storage_->is_bound()) next->give_to_host(*queue());
  } catch (...) {
    ignoring_failure([&] { next->remove_owner(this, *queue(), nullptr); });
    throw;
  }
  FirstFailure failure;
  failure.attempt([&] { leave_storage(); });
  adopt_storage(std::move(next), options);
  failure.rethrow();
}

void Buffer::release() {
  if (released_.exchange(true)) return;
  FirstFailure failure;
  failure.attempt([&] {
    parent_ ? storage_->remove_view(this, counts_sub_buffer_ ? range_ : Range(), *queue())
            : leave_storage();
  });
  if (after_release_) failure.attempt(std::exchange(after_release_, nullptr));
  failure.rethrow();
}

std::shared_ptr<Queue> Buffer::queue() const {
  return run_queue_ ? run_queue_ : storage_->queue_or(workspace_->queue());
}

void Buffer::hand_to(const std::shared_ptr<Queue>& queue) {
  require_attached();
  if (queue->context() != workspace_->context()) {
    fail(ZCOPY_ERROR_WRONG_OWNER,
         "the buffer belongs to another OpenCL context; bring it over with zcopy_buffer_move");
  }
  run_queue_ ? queue->follow(*run_queue_) : storage_->hand_to(queue, *workspace_->queue());
}

void Buffer::take_over(Buffer& other) {
  if (storage_->is_bound()) other.storage_->give_to_host(*other.queue());
  FirstFailure failure;
  failure.attempt([&] { storage_->remove_owner(this, *queue(), nullptr); });
  workspace_ = other.workspace_;
  storage_ = other.storage_;
  failure.rethrow();
}

void Buffer::reopen(const std::shared_ptr<Workspace>& workspace, const Request& request) {
  const bool was_bound = storage_->is_bound();
  FirstFailure failure;
  failure.attempt([&] { storage_->remove_owner(this, *queue(), nullptr); });
  try {
    storage_ = open_storage(workspace, request);
    workspace_ = workspace;
  } catch (...) {
    // The memory holds the contents, so the buffer can go back to where it was.
    released_ = true;
    storage_ = open_storage(workspace_, request);
    released_ = false;
    if (was_bound) storage_->give_to_host(*queue());
    throw;
  }
  if (was_bound) storage_->give_to_host(*queue());
  failure.rethrow();
}

void Buffer::adopt_storage(std::shared_ptr<Storage> storage, const zcopy_buffer_options& options) {
  storage_ = std::move(storage);
  range_ = {0, storage_->size()};
  release_callback_ = options.release_callback;
  release_user_data_ = options.release_user_data;
}

void Buffer::leave_storage() {
  std::function<void()> then;
  if (release_callback_ != nullptr) {
    then = [callback = release_callback_, data = release_user_data_] { callback(data); };
  }
  storage_->remove_owner(this, *queue(), std::move(then));
}

}  // namespace zcopy::core
