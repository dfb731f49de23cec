#include "buffer/buffer.hpp"

#include "buffer/refusals.hpp"
#include "storage/binding.hpp"
#include "storage/imports.hpp"
#include "storage/mapping.hpp"
#include "storage/ordering.hpp"

namespace zcopy::core {

Range checked_range(size_t offset, size_t bytes, size_t size) {
  if (offset > size || bytes > size - offset) {
    fail(ZCOPY_ERROR_OUT_OF_RANGE, bytes, " bytes at offset ", offset,
         " reach outside a buffer of ", size,
         " bytes; offsets and sizes are in bytes, and must stay inside the buffer");
  }
  return {offset, bytes};
}

void set_pointer_argument(Storage& storage, cl_kernel kernel, cl_uint index, size_t offset) {
  const Locked state = storage.lock();
  if (state->memory) state->memory->set_pointer_argument(kernel, index, offset);
}

std::shared_ptr<Queue> Buffer::queue() const {
  return run_queue_ ? run_queue_ : queue_of(storage(), *view_.root);
}

Layouts Buffer::layouts() const {
  return view_.layouts.empty() ? Layouts{Layout::of({0, size()})} : view_.layouts;
}

bool Buffer::has_gaps() const {
  size_t own_bytes = 0;
  for (const Layout& layout : view_.layouts) own_bytes += layout.bytes();
  return !view_.layouts.empty() && own_bytes < size();
}

bool Buffer::is_detached() const {
  const Buffer* top = this;
  while (top->parent_ && !top->is_released_) top = top->parent_.get();
  if (top->is_released_) return true;
  if (!view_.root->is_gone()) return false;
  return top->kind_ != Kind::kPointer || !storage().is_open();
}

zcopy_ownership Buffer::ownership() const {
  if (is_detached()) return {};
  const Ownership state = storage().ownership();
  const bool is_hosts = state.maps > 0 || (is_bound() && state.runs == 0);
  return {0, is_hosts ? ZCOPY_OWNER_HOST : ZCOPY_OWNER_DEVICE, is_bound() ? 1 : 0, state.maps,
          state.runs};
}

cl_mem Buffer::mem() const {
  if (is_detached() || lacks_run(*this)) return nullptr;
  storage().expose();
  return view_.mem;
}

std::pair<cl_mem, size_t> Buffer::mem_and_offset() const {
  require_attached(*this);
  if (allocation().lacks_cl_mem()) {
    fail(ZCOPY_ERROR_UNSUPPORTED, "the route '", zcopy_route_name(allocation().choice.route),
         "' has no cl_mem; use zcopy_buffer_set_kernel_arg");
  }
  storage().expose();
  return {allocation().mem, offset()};
}

void Buffer::set_kernel_argument(cl_kernel kernel, cl_uint index) const {
  require_attached(*this);
  storage().expose();
  if (lacks_run(*this)) fail(ZCOPY_ERROR_NOT_IN_RUN, choice().reason);
  if (allocation().lacks_cl_mem()) {
    set_pointer_argument(storage(), kernel, index, offset());
  } else if (view_.mem == nullptr && size() > 0) {
    fail(ZCOPY_ERROR_UNSUPPORTED, "a view at offset ", offset(),
         " has no cl_mem of its own; use a multiple of ", workspace_->sub_buffer_alignment(),
         ", or give the kernel what zcopy_buffer_mem_offset returns");
  } else {
    check(clSetKernelArg(kernel, index, sizeof(cl_mem), &view_.mem), "clSetKernelArg");
  }
  allocation().device().tell_checker(kernel, index, size());
}

void* Buffer::host_pointer() const {
  if (is_detached() || allocation().host == nullptr) return nullptr;
  return allocation().host + offset();
}

void* Buffer::map(Range range, zcopy_access access, Events after, Event* done) {
  require_attached(*this);
  range = in_storage(range);
  require_whole_rows(*this, range);
  // With no neighbours, the map itself checks all that there is.
  if (storage().has_neighbours()) {
    require_mappable(*this, this, range, access);
    follow_other_imports(storage(), *queue());
  }
  return core::map(storage(), {this, view_.root.get()}, *queue(), range, access, after, done);
}

void Buffer::unmap(Events after, Event* done) {
  require_attached(*this);
  core::unmap(storage(), this, *queue(), after, done);
}

void Buffer::bind() {
  const bool by_pointer = kind_ == Kind::kPointer;
  core::bind(storage(), *view_.root,
             by_pointer ? Root::Role::kBoundUnknowingly : Root::Role::kBound);
}

void Buffer::unbind() {
  require_attached(*this);
  if (storage().has_neighbours() && is_bound()) {
    require_allowed(*this, ZCOPY_ACTION_UNBIND);
    follow_other_imports(storage(), *queue());
  }
  core::unbind(storage(), *view_.root);
}

void Buffer::hand_to(const std::shared_ptr<Queue>& queue) {
  require_attached(*this);
  if (queue->context() != workspace_->context()) {
    fail(ZCOPY_ERROR_WRONG_OWNER,
         "the buffer belongs to another OpenCL context; bring it over with zcopy_buffer_move");
  }
  if (run_queue_) {
    queue->follow(*run_queue_);
  } else {
    set_queue_of(storage(), *view_.root, queue);
  }
}

void Buffer::release(Release::Need need) {
  if (is_released_.exchange(true) || !view_.storage) return;
  FirstFailure failure;
  if (kind_ == Kind::kRoot) {
    failure.attempt([&] {
      drop_root(storage(), *view_.root, {need, set_release_callback(nullptr)});
    });
  } else {
    failure.attempt([&] { release_view(); });
  }
  if (after_release_) failure.attempt(std::exchange(after_release_, nullptr));
  failure.rethrow();
}

void Buffer::release_view() {
  Locked state = storage().lock();
  const Queue& queue = *view_.root->queue;
  remove_sub_buffer(state, view_.sub_buffer, queue);
  // A run's buffer has its parent's image.
  if (view_.image && !is_for_run()) remove_image(state, *view_.image, queue);
  abandon_map(state, this, queue);
}

}  // namespace zcopy::core
