#include "buffer/buffer.hpp"

#include "buffer/overlap.hpp"

namespace zcopy::core {

Range checked_range(size_t offset, size_t bytes, size_t size) {
  if (offset > size || bytes > size - offset) {
    fail(ZCOPY_ERROR_OUT_OF_RANGE, bytes, " bytes at offset ", offset,
         " reach outside a buffer of ", size,
         " bytes; offsets and sizes are in bytes, and must stay inside the buffer");
  }
  return {offset, bytes};
}

Buffer::Ptr Buffer::front(const Ptr& parent, size_t bytes, std::shared_ptr<Queue> run_queue) {
  auto view = std::make_shared<Buffer>(parent->workspace_);
  view->hold(parent->storage_, parent->holder_, false);
  view->parent_ = parent;
  view->range_ = parent->in_storage({0, bytes});
  view->mem_ = bytes > 0 || run_queue ? parent->mem_ : nullptr;
  view->run_queue_ = std::move(run_queue);
  if (view->run_queue_) view->image_ = parent->image_;
  return view;
}

Buffer::Ptr Buffer::span(const Ptr& parent, Range range, std::vector<Rows> rows) {
  parent->require_lasting();
  if (parent->image() != nullptr) {
    fail(ZCOPY_ERROR_UNSUPPORTED, "an image has no views; wrap each region as an image of its own");
  }
  Ptr view = front(parent, parent->size());
  view->range_ = parent->in_storage(range);
  for (Rows& next : rows) next.offset -= range.offset;
  view->rows_ = std::move(rows);
  return view;
}

std::vector<Rows> Buffer::own_rows() const {
  if (has_gaps()) return rows_;
  if (const HostImage* layout = image()) return {layout->rows()};
  return {Rows::of({0, size()})};
}

Buffer::Ptr Buffer::view(const Ptr& parent, Range range) {
  Ptr view = span(parent, range);
  if (range.bytes < parent->size()) {
    view->mem_ = view->storage_->add_view(view->range_);
    view->has_sub_buffer_ = true;
  }
  return view;
}

bool Buffer::detached() const {
  const Buffer* next = this;
  while (next->parent_ && !next->released_) next = next->parent_.get();
  // A pointer stands for any wrap of its bytes, and so lasts as long as one of them.
  return next->released_ || (holder_->gone && (next->holds_ || !storage_->is_open()));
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

void Buffer::require_access(bool reading, bool writing) const {
  const zcopy_access access = storage_->device_access();
  if ((reading && !reads(access)) || (writing && !writes(access))) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "a buffer with device access '", zcopy_access_name(access),
         "' cannot be an ", writing && !writes(access) ? "output" : "input",
         "; make it with ZCOPY_READ_WRITE");
  }
}

void Buffer::check_map(const void* handle, Range range, zcopy_access access) const {
  storage_->check_map(handle, range, access);
  if (writes(access) && storage_->has_neighbours()) {
    require_hosts({storage_->addresses().offset + range.offset, range.bytes}, true, storage_.get());
  }
}

void Buffer::check(zcopy_action action) const {
  require_attached();
  const Ownership state = storage_->state();
  const bool writing = action == ZCOPY_ACTION_MAP_WRITE || action == ZCOPY_ACTION_KERNEL_WRITE ||
                       action == ZCOPY_ACTION_RUN_WRITE || action == ZCOPY_ACTION_COPY_TO;
  switch (action) {
    case ZCOPY_ACTION_MAP_READ:
    case ZCOPY_ACTION_MAP_WRITE:
      return check_map(this, range_, writing ? ZCOPY_READ_WRITE : ZCOPY_READ);
    case ZCOPY_ACTION_COPY_FROM:
    case ZCOPY_ACTION_COPY_TO:
      if (!storage_->takes_commands(writing))
        check_map(nullptr, range_, writing ? ZCOPY_OVERWRITE : ZCOPY_READ);
      return;
    case ZCOPY_ACTION_UNMAP:
      return storage_->check_unmap(this);
    case ZCOPY_ACTION_KERNEL_READ:
    case ZCOPY_ACTION_KERNEL_WRITE:
      require_access(!writing, writing);
      if (lacks_run()) fail(ZCOPY_ERROR_NOT_IN_RUN, choice().reason);
      if (writing ? state.maps > 0 : storage_->is_mapped_for_writing())
        storage_->check(Step::kMove);
      if (is_bound() && state.runs == 0) {
        fail(ZCOPY_ERROR_NOT_IN_RUN,
             "the buffer is bound, and so the host's between runs; launch inside a run, or call "
             "zcopy_buffer_unbind");
      }
      if (writing && state.runs > 0 && !state.run_writes) {
        fail(ZCOPY_ERROR_IN_RUN,
             "the run has the buffer only as an input; bind it with zcopy_set_inout_buffer");
      }
      return;
    case ZCOPY_ACTION_BIND:
      require_lasting();
      return is_bound() ? void() : storage_->check(Step::kBind);
    case ZCOPY_ACTION_UNBIND:
      return is_bound() ? storage_->check(Step::kUnbind) : void();
    case ZCOPY_ACTION_RUN_READ:
    case ZCOPY_ACTION_RUN_WRITE:
      require_access(!writing, writing);
      return storage_->check_begin(
          {nullptr, {range_}, std::vector<Range>(writing ? 1 : 0, range_)});
    case ZCOPY_ACTION_MOVE:
      return storage_->check(Step::kMove);
  }
}

zcopy_ownership Buffer::ownership() const {
  if (detached()) return {};
  const Ownership state = storage_->state();
  const bool is_hosts = state.maps > 0 || (is_bound() && state.runs == 0);
  return {0, is_hosts ? ZCOPY_OWNER_HOST : ZCOPY_OWNER_DEVICE, is_bound() ? 1 : 0, state.maps,
          state.runs};
}

cl_mem Buffer::mem() const {
  if (detached() || lacks_run()) return nullptr;
  storage_->expose();
  return mem_;
}

std::pair<cl_mem, size_t> Buffer::mem_and_offset() const {
  require_attached();
  if (storage_->uses_pointers()) {
    fail(ZCOPY_ERROR_UNSUPPORTED, "the route '", zcopy_route_name(storage_->choice().route),
         "' has no cl_mem; use zcopy_buffer_set_kernel_arg");
  }
  storage_->expose();
  return {storage_->mem(), offset()};
}

void Buffer::set_kernel_argument(cl_kernel kernel, cl_uint index) const {
  require_attached();
  storage_->expose();
  if (lacks_run()) fail(ZCOPY_ERROR_NOT_IN_RUN, choice().reason);
  if (storage_->uses_pointers()) return storage_->set_pointer_argument(kernel, index, offset());
  if (mem_ == nullptr && size() > 0) {
    fail(ZCOPY_ERROR_UNSUPPORTED, "a view at offset ", offset(),
         " has no cl_mem of its own; use a multiple of ", workspace_->sub_buffer_alignment(),
         ", or give the kernel what zcopy_buffer_mem_offset returns");
  }
  core::check(clSetKernelArg(kernel, index, sizeof(cl_mem), &mem_), "clSetKernelArg");
}

void* Buffer::host_pointer() const {
  return detached() || storage_->host() == nullptr ? nullptr : storage_->host() + offset();
}

void* Buffer::map(Range range, zcopy_access access, Events after, Event* done) {
  require_attached();
  range = in_storage(range);
  storage_->require_whole_rows(range);
  if (storage_->has_neighbours()) check_map(this, range, access);
  return storage_->map(this, *queue(), range, access, after, done);
}

void Buffer::unmap(Events after, Event* done) {
  require_attached();
  storage_->unmap(this, *queue(), after, done);
}

void Buffer::unbind() {
  require_attached();
  storage_->unbind(*holder_);
}

void Buffer::hand_to(const std::shared_ptr<Queue>& queue) {
  require_attached();
  if (queue->context() != workspace_->context()) {
    fail(ZCOPY_ERROR_WRONG_OWNER,
         "the buffer belongs to another OpenCL context; bring it over with zcopy_buffer_move");
  }
  run_queue_ ? queue->follow(*run_queue_) : storage_->move_home(*holder_, queue);
}

void Buffer::release() {
  if (released_.exchange(true) || !storage_) return;
  FirstFailure failure;
  failure.attempt([&] {
    holds_ ? storage_->drop_holder(*holder_, this, std::exchange(release_callback_, nullptr))
           : storage_->remove_view(*holder_, this, has_sub_buffer_ ? range_ : Range());
  });
  if (image_ && !run_queue_)
    failure.attempt([&] { storage_->remove_image(*holder_, image_->view); });
  if (after_release_) failure.attempt(std::exchange(after_release_, nullptr));
  failure.rethrow();
}

}  // namespace zcopy::core
