// Steps that make, move and release buffers.
#include "model/world.hpp"

namespace zcopy::model {

using tools::text;

Handle& World::add_root(zcopy_buffer* buffer, Object* object, zcopy_workspace* workspace) {
  Root& root = roots_.emplace_back();
  root.object = object;
  root.home = cl::CommandQueue(zcopy_workspace_queue(workspace), true);
  Handle& handle = handles_.emplace_back(Handle{buffer, &root, nullptr, object->span, {}});
  *std::ranges::find(slots_, nullptr) = &handle;
  note(text("  is ", name_of(handle), " on ", name_of(root.home), ", ",
            zcopy_route_name(zcopy_buffer_route(buffer))));
  return handle;
}

Object* World::add_object(Span span, zcopy_access access, zcopy_workspace* workspace) {
  Object& object = objects_.emplace_back();
  object.span = span;
  object.device_access = access;
  object.context = zcopy_workspace_context(workspace);
  return &object;
}

Span World::add_memory(size_t bytes) {
  return {&memories_.emplace_back(Memory{Expected(bytes, kUndefined)}), 0, bytes};
}

zcopy_buffer_options World::options_with_callback(Span span) {
  BufferOptions options;
  if (!one_in(3)) return options;
  note("the next buffer has a release callback");
  options.release_user_data = &callbacks_.emplace_back();
  callbacks_.back().span = span;
  options.release_callback = [](void* data) {
    auto& callback = *static_cast<Callback*>(data);
    if (!callback.allowed) callback.early = true;
    if (callback.poisons) {
      callback.seen.assign(callback.span.host(), callback.span.host() + callback.span.bytes);
      std::fill_n(callback.span.host(), callback.span.bytes, 0xdd);
    }
    ++callback.calls;
  };
  return options;
}

// Empty if the headers leave the case open.
std::optional<Outcome> World::wrap_outcome(Span span, zcopy_access access, bool is_image) {
  if (is_bound_as_pointer(span) || (span.memory->constant && writes(access))) return std::nullopt;
  Outcome outcome;
  for (const Object* other : objects_over(span)) {
    const bool twins = other->is_wrap && !is_image && other->span == span && !writes(access) &&
                       !writes(other->device_access);
    outcome.refuse_if(!twins, ZCOPY_ERROR_OVERLAP);
    if (twins && (other->has_writers || std::ranges::any_of(regions_of(*other), [](auto* region) {
                    return writes(region->access);
                  }))) {
      return std::nullopt;
    }
  }
  if (outcome.may_succeed) await(span, false);
  return outcome;
}

Object* World::wrapped_object(Span span, zcopy_access access, zcopy_workspace* workspace) {
  for (Io& io : ios_) io.unchanged = false;
  for (Object* other : objects_over(span)) {
    if (other->context != zcopy_workspace_context(workspace)) continue;
    const std::vector<Root*> roots = roots_of(*other);
    other->has_readers |= other->was_launched;
    other->was_shared = true;
    if (other->stale || std::ranges::any_of(roots, &Root::bound))
      changed(*other, cl::CommandQueue(zcopy_workspace_queue(workspace), true));
    other->stale = false;
    return other;
  }
  if (access == ZCOPY_OVERWRITE) std::fill_n(span.expected(), span.bytes, kUndefined);
  Object* object = add_object(span, access, workspace);
  object->is_wrap = true;
  return object;
}

void World::wrap() {
  Span span = some_host_memory();
  auto access = static_cast<zcopy_access>(one_in(8) ? 1 + below(4) : 1 + 2 * below(2));
  if (const Handle* twin = one_in(3) ? some_handle() : nullptr;
      twin != nullptr && twin->span.memory->host != nullptr) {
    span = twin->object().span;
    access = ZCOPY_READ;
  }
  zcopy_workspace* workspace = some_workspace();
  if (std::ranges::count(slots_, nullptr) == 0) return;
  const std::optional<Outcome> outcome = wrap_outcome(span, access, false);
  if (!outcome) return;
  const zcopy_buffer_options options = options_with_callback(span);
  zcopy_buffer* buffer = nullptr;
  if (!call(text("wrap ", name_of(span), " to ", zcopy_access_name(access)), *outcome,
            Blocks::kNever, [&] {
              return zcopy_buffer_wrap(workspace, span.host(), span.bytes, access, &options,
                                       &buffer);
            })) {
    return;
  }
  Object* object = wrapped_object(span, access, workspace);
  add_root(buffer, object, workspace).root->callback =
      static_cast<Callback*>(options.release_user_data);
}

void World::wrap_image() {
  const size_t pitch = std::array<size_t, 3>{32, 64, 42}[below(3)];
  const Span span{some_host_memory().memory, 1024 * below(2),
                  (Rig::kImageRows - 1) * pitch + 4 * Rig::kImageWidth};
  const zcopy_access access = one_in(3) ? ZCOPY_READ : ZCOPY_READ_WRITE;
  zcopy_workspace* workspace = some_workspace();
  if (std::ranges::count(slots_, nullptr) == 0) return;
  const std::optional<Outcome> outcome = wrap_outcome(span, access, true);
  if (!outcome) return;
  const zcopy_buffer_options options = options_with_callback(span);
  const zcopy_image_layout layout{
      sizeof layout, {CL_RGBA, CL_UNSIGNED_INT8}, Rig::kImageWidth, Rig::kImageRows, pitch, 0};
  zcopy_buffer* buffer = nullptr;
  if (!call(text("wrap ", name_of(span), " as an image with a pitch of ", pitch), *outcome,
            Blocks::kNever, [&] {
              return zcopy_buffer_wrap_image(workspace, span.host(), &layout, access, &options,
                                             &buffer);
            })) {
    return;
  }
  Object* object = add_object(span, access, workspace);
  object->image_pitch = pitch;
  add_root(buffer, object, workspace).root->callback =
      static_cast<Callback*>(options.release_user_data);
}

void World::allocate() {
  if (std::ranges::count(slots_, nullptr) == 0) return;
  const size_t way = below(4);
  zcopy_workspace* workspace = way < 2 ? some_workspace() : main_;
  const Stream& stream = streams_[below(2)];
  const Span span = add_memory(kBytes);
  BufferOptions options(static_cast<zcopy_use>(below(5)));
  const zcopy_route route = rig_.routes[below(rig_.routes.size())];
  const zcopy_access access = way == 0 && one_in(3) ? ZCOPY_READ : ZCOPY_READ_WRITE;
  zcopy_buffer* buffer = nullptr;
  void* pointer = nullptr;
  const std::array<const char*, 4> ways{"by use", "by route", "from the pool", "by pointer"};
  call(text("allocate ", name_of(span), " ", ways[way]), {},
       way == 1 ? Blocks::kMaybe : Blocks::kNever, [&] {
         if (way == 0) return zcopy_buffer_allocate(workspace, kBytes, access, &options, &buffer);
         if (way == 2) return zcopy_pool_allocate(pool_->get(), stream.get(), kBytes, &buffer);
         if (way == 3) {
           check(zcopy_pointer_allocate(workspace, kBytes, &options, &pointer));
           return zcopy_pointer_lookup(workspace, pointer, &buffer, nullptr);
         }
         const Bytes first = test::pattern(kBytes, route);
         has_imports_ |= route == ZCOPY_ROUTE_KHR_DMA_BUF;
         Workspace borrowed(workspace);
         buffer = test::make_buffer(borrowed, route, first).detach();
         borrowed.detach();
         std::ranges::copy(first, span.expected());
         return ZCOPY_OK;
       });
  Root& root = *add_root(buffer, add_object(span, access, workspace), workspace).root;
  root.origin = way == 2 ? Root::Origin::kPool : way == 3 ? Root::Origin::kPointer : root.origin;
  root.pointer = pointer;
  if (way == 1) changed(*root.object, root.home);
  if (way == 2) note("  on " + name_of(root.home = cl::CommandQueue(stream.queue(), true)));
}

void World::open_file() {
  if (std::ranges::count(slots_, nullptr) == 0) return;
  zcopy_workspace* workspace = some_workspace();
  const size_t offset = std::array<size_t, 3>{0, 1024, 8}[below(3)];
  const Span span = add_memory(kBytes);
  span.memory->constant = true;
  std::copy_n(&test::pattern(2 * kBytes, 77)[offset], kBytes, span.expected());
  zcopy_buffer* buffer = nullptr;
  call(text("open a file at ", offset, " as ", name_of(span)), {}, Blocks::kNever, [&] {
    return zcopy_buffer_open_file(workspace, rig_.file.c_str(), offset, kBytes, nullptr, &buffer);
  });
  add_root(buffer, add_object(span, ZCOPY_READ, workspace), workspace);
}

void World::adopt() {
  const Span span{some_host_memory().memory, 0, kBytes};
  zcopy_workspace* workspace = some_workspace();
  if (std::ranges::count(slots_, nullptr) == 0) return;
  const std::optional<Outcome> outcome = wrap_outcome(span, ZCOPY_READ_WRITE, false);
  if (!outcome || !outcome->may_succeed) return;
  const cl::Buffer mem(cl::Context(zcopy_workspace_context(workspace), true), CL_MEM_USE_HOST_PTR,
                       kBytes, span.host());
  zcopy_buffer* buffer = nullptr;
  call(text("adopt a cl_mem over ", name_of(span)), {}, Blocks::kNever,
       [&] { return zcopy_buffer_adopt(workspace, mem(), nullptr, &buffer); });
  add_root(buffer, add_object(span, ZCOPY_READ_WRITE, workspace), workspace);
}

void World::view() {
  Handle* parent = some_handle();
  if (parent == nullptr || std::ranges::count(slots_, nullptr) == 0) return;
  const Span span = some_of(parent->span);
  const size_t excess = one_in(20) ? kBytes : 0;
  Outcome outcome;
  outcome.refuse_if(!parent->attached(), ZCOPY_ERROR_RELEASED);
  outcome.refuse_if(parent->object().image_pitch != 0, ZCOPY_ERROR_UNSUPPORTED);
  outcome.refuse_if(excess > 0, ZCOPY_ERROR_OUT_OF_RANGE);
  zcopy_buffer* buffer = nullptr;
  if (!call(text("view ", name_of(span), " of ", name_of(*parent)), outcome, Blocks::kNever, [&] {
        return zcopy_buffer_view(parent->buffer, span.offset - parent->span.offset,
                                 span.bytes + excess, &buffer);
      })) {
    return;
  }
  Handle& handle = handles_.emplace_back(Handle{buffer, parent->root, parent, span, {}});
  *std::ranges::find(slots_, nullptr) = &handle;
  note("  is " + name_of(handle));
}

// Brings the oracle to where it will be once the root's memory has been released. This comes
// before the call, since a release callback may run inside it.
void World::leave(Root& root) {
  Object& object = *root.object;
  for (Io& io : ios_) io.unchanged = false;
  root.gone = true;
  if (root.callback != nullptr) object.callbacks.push_back(root.callback);
  if (!roots_of(object).empty()) {
    object.has_readers |= root.callback != nullptr;
    return;
  }
  for (Handle& handle : handles_) {
    if (&handle.object() == &object) handle.map.reset();
  }
  for (Io& io : ios_) {
    std::erase_if(io.lent_as, [&](const auto& entry) { return entry.second->object == &object; });
    std::erase_if(io.lent, [&](Lent& lent) {
      if (lent.object == &object) commit(lent);
      return lent.object == &object;
    });
  }
  const bool alone = objects_over(object.span).empty() && !is_bound_as_pointer(object.span) &&
                     std::ranges::none_of(borrowed_, [&](const Borrowed& borrowed) {
                       return borrowed.span.overlaps(object.span);
                     });
  for (Callback* callback : object.callbacks) {
    callback->poisons =
        alone && callback == object.callbacks.back() && !object.span.memory->constant;
    callback->allowed = true;
    borrowed_.push_back({object.span, nullptr, nullptr, callback});
  }
}

void World::release(Handle& handle) {
  Root& root = *handle.root;
  const bool is_root = handle.parent == nullptr;
  const Stream* stream = one_in(4) && handle.attached() && root.origin == Root::Origin::kPool
                             ? &streams_[below(2)]
                             : nullptr;
  if (handle.map) unmapped(handle);
  if (is_root) leave(root);
  if (stream != nullptr) root.home = cl::CommandQueue(stream->queue(), true);
  const bool returns_at_once = is_root && root.callback != nullptr;
  call(text("release ", name_of(handle), stream != nullptr ? " on " + name_of(root.home) : ""), {},
       returns_at_once ? Blocks::kNever : Blocks::kMaybe, [&] {
         if (is_root && root.pointer != nullptr) return zcopy_pointer_free(main_, root.pointer);
         return stream != nullptr ? zcopy_stream_free_buffer(stream->get(), handle.buffer)
                                  : zcopy_buffer_release(handle.buffer);
       });
  handle.buffer = nullptr;
  *std::ranges::find(slots_, &handle) = nullptr;
  if (is_root) give_up(handle.span);
}

void World::release() {
  if (Handle* handle = some_handle()) release(*handle);
}

void World::set_backing() {
  Handle* handle = some_handle();
  const Span span = some_host_memory();
  if (handle == nullptr || span == handle->span) return;
  Root& old = *handle->root;
  const zcopy_access access = old.object->device_access;
  std::optional<Outcome> outcome = wrap_outcome(span, access, false);
  // A name that used more bytes than the new backing has would be refused at its next run.
  if (!outcome || span.bytes < handle->span.bytes || !objects_over(span).empty()) return;
  for (const zcopy_status status : idle_outcome(*handle).refusals) outcome->refuse_if(true, status);
  outcome->refuse_if(handle->parent != nullptr || old.origin == Root::Origin::kPool ||
                         old.object->image_pitch != 0,
                     ZCOPY_ERROR_UNSUPPORTED);
  outcome->refuse_if(handle->parent == nullptr && old.pointer != nullptr, ZCOPY_ERROR_WRONG_OWNER);
  if (outcome->may_succeed) leave(old);
  if (!call(text("give ", name_of(*handle), " the backing ", name_of(span)), *outcome,
            Blocks::kMaybe, [&] {
              return zcopy_buffer_set_backing(handle->buffer, span.host(), span.bytes, nullptr);
            })) {
    return;
  }
  const bool far = old.object->context == rig_.other_context.context();
  Object* object = wrapped_object(span, access, far ? rig_.other_context.get() : main_);
  reroot(*handle, object).callback = nullptr;
  give_up(std::exchange(handle->span, span));
}

// The handle stays, and its views are detached.
Root& World::reroot(Handle& handle, Object* object) {
  Root& root = roots_.emplace_back(*handle.root);
  handle.root->gone = true;
  handle.root = &root;
  root.object = object;
  root.gone = false;
  return root;
}

void World::move() {
  Handle* handle = some_handle();
  zcopy_workspace* to = some_workspace();
  if (handle == nullptr) return;
  const Object old = handle->object();
  const bool crosses = old.context != zcopy_workspace_context(to);
  if (crosses && (objects_over(old.span).size() > 1 || roots_of(handle->object()).size() > 1 ||
                  is_bound_as_pointer(old.span) || !old.callbacks.empty() ||
                  old.device_access == ZCOPY_OVERWRITE)) {
    return;
  }
  Outcome outcome = idle_outcome(*handle);
  const bool is_root = handle->parent == nullptr;
  outcome.refuse_if(crosses && (!is_root || handle->root->origin == Root::Origin::kPool),
                    ZCOPY_ERROR_UNSUPPORTED);
  outcome.refuse_if(crosses && is_root && handle->root->pointer != nullptr,
                    ZCOPY_ERROR_WRONG_OWNER);
  if (crosses) await(old.span, false);
  const cl::CommandQueue home(zcopy_workspace_queue(to), true);
  if (!call(text("move ", name_of(*handle), " to ", name_of(home)), outcome,
            crosses ? Blocks::kMaybe : Blocks::kNever,
            [&] { return zcopy_buffer_move(handle->buffer, to, nullptr); })) {
    return;
  }
  if (crosses) {
    Object* object = add_object(old.span, old.device_access, to);
    object->image_pitch = old.image_pitch;
    object->is_wrap = old.span.memory->host != nullptr && old.image_pitch == 0;
    changed(*object, home);
    reroot(*handle, object);
    for (Io& io : ios_) io.unchanged = false;
  }
  handle->root->home = home;
}

void World::take() {
  const Handle* handle = some_handle();
  const Stream& stream = streams_[below(2)];
  if (handle == nullptr) return;
  Outcome outcome;
  outcome.refuse_if(!handle->attached(), ZCOPY_ERROR_RELEASED);
  outcome.refuse_if(handle->object().context != rig_.in_order.context(), ZCOPY_ERROR_WRONG_OWNER);
  const cl::CommandQueue home(stream.queue(), true);
  if (call(text(name_of(home), " takes ", name_of(*handle)), outcome, Blocks::kNever,
           [&] { return zcopy_stream_take(stream.get(), handle->buffer); })) {
    handle->root->home = home;
  }
}

}  // namespace zcopy::model
