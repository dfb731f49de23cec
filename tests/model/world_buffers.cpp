// Steps that make plain buffers.
#include "model/world.hpp"

namespace zcopy::model {

bool World::has_room() const { return std::ranges::count(slots_, nullptr) > 0; }

Handle& World::add_handle(Handle handle) {
  Handle& added = handles_.emplace_back(std::move(handle));
  *std::ranges::find(slots_, nullptr) = &added;
  note(text("  is number ", handles_.size() - 1, ", on ", name_of(added.root->queue),
            added.buffer != nullptr ? text(", ", zcopy_route_name(zcopy_buffer_route(added.buffer)))
                                    : ""));
  return added;
}

Handle& World::add_root(zcopy_buffer* buffer, Object* object, zcopy_workspace* workspace) {
  Root& root = roots_.emplace_back();
  root.object = object;
  root.queue = queue_of(workspace);
  Handle handle;
  handle.buffer = buffer;
  handle.root = &root;
  handle.span = object->span;
  return add_handle(std::move(handle));
}

Handle& World::add_view(zcopy_buffer* buffer, Handle& parent, Span span) {
  Handle handle;
  handle.buffer = buffer;
  handle.root = parent.root;
  handle.parent = &parent;
  handle.span = span;
  return add_handle(std::move(handle));
}

Object* World::add_object(Span span, zcopy_access access, zcopy_workspace* workspace) {
  Object& object = objects_.emplace_back();
  object.span = span;
  object.device_access = access;
  object.context = zcopy_workspace_context(workspace);
  return &object;
}

Span World::add_memory(size_t bytes) {
  memories_.push_back({Expected(bytes, kUndefined)});
  return {&memories_.back(), 0, bytes};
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

Callback* World::callback_in(const zcopy_buffer_options& options) {
  return static_cast<Callback*>(options.release_user_data);
}

// Empty if the headers leave the case open.
std::optional<Outcome> World::wrap_outcome(Span span, zcopy_access access, Object::Kind kind) {
  constexpr Object::Kind kFrame = Object::Kind::kFrame;
  if (is_bound_as_pointer(span) || (span.memory->constant && writes(access))) return std::nullopt;
  Outcome outcome;
  for (const Object* other : objects_over(span)) {
    const bool both_read = !writes(access) && !writes(other->device_access);
    // With other options or as a frame, the very same bytes may or may not share a cl_mem.
    if (both_read && other->span == span &&
        (kind == kFrame || other->kind == kFrame || other->has_own_placement))
      return std::nullopt;
    outcome.refuse_if(!both_read, ZCOPY_ERROR_OVERLAP);
    const bool may_share =
        kind == Object::Kind::kWrap && other->kind == kind && other->span == span;
    for (const Region* region : regions_of(*other)) {
      outcome.refuse_if(!may_share && writes(region->access) && region->span.overlaps(span),
                        ZCOPY_ERROR_OVERLAP);
    }
    // The new buffer's first contents would race with that write.
    const bool is_written =
        other->has_writers || std::ranges::any_of(regions_of(*other), [](const Region* region) {
          return writes(region->access);
        });
    if (is_written && outcome.may_succeed) return std::nullopt;
  }
  if (outcome.may_succeed) await(span, false);
  return outcome;
}

Object* World::wrapped_object(Span span, zcopy_access access, zcopy_workspace* workspace) {
  forget_steady_runs();
  for (Object* other : objects_over(span)) {
    if (other->context != zcopy_workspace_context(workspace) || other->span != span ||
        other->kind != Object::Kind::kWrap) {
      continue;
    }
    const std::vector<Root*> roots = roots_of(*other);
    other->has_readers |= other->was_launched;
    other->was_shared = true;
    if (other->stale || std::ranges::any_of(roots, &Root::bound))
      changed(*other, queue_of(workspace));
    other->stale = false;
    return other;
  }
  if (access == ZCOPY_OVERWRITE) std::fill_n(span.expected(), span.bytes, kUndefined);
  Object* object = add_object(span, access, workspace);
  object->kind = Object::Kind::kWrap;
  return object;
}

void World::wrap() {
  Span span = some_host_memory();
  auto access = static_cast<zcopy_access>(one_in(8) ? 1 + below(4) : 1 + 2 * below(2));
  if (const Handle* twin = one_in(3) ? some_handle() : nullptr;
      twin != nullptr && twin->span.memory->is_block()) {
    span = one_in(3) ? some_of({twin->span.memory, 0, kBytes}) : twin->object().span;
    access = ZCOPY_READ;
  }
  zcopy_workspace* workspace = some_workspace();
  if (!has_room()) return;
  const std::optional<Outcome> outcome = wrap_outcome(span, access, Object::Kind::kWrap);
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
  Handle& handle = add_root(buffer, wrapped_object(span, access, workspace), workspace);
  handle.callback = callback_in(options);
}

void World::keep_address(Handle& handle) {
  handle.root->fixed_address = zcopy_buffer_host_pointer(handle.buffer);
  if (handle.root->fixed_address == nullptr) refuse("fixed_address gave no host pointer");
}

void World::allocate() {
  if (!has_room()) return;
  const size_t way = below(4);
  zcopy_workspace* workspace = way < 2 ? some_workspace() : main_;
  const Stream& stream = streams_[below(2)];
  const Span span = add_memory(kBytes);
  BufferOptions options(static_cast<zcopy_use>(below(5)));
  options.fixed_address = (way == 0 || way == 3) && one_in(2) ? 1 : 0;
  const zcopy_route route = rig_.routes[below(rig_.routes.size())];
  const zcopy_access access = way == 0 && one_in(3) ? ZCOPY_READ : ZCOPY_READ_WRITE;
  zcopy_buffer* buffer = nullptr;
  void* pointer = nullptr;
  const std::array<const char*, 4> ways{"by use", "by route", "from the pool", "by pointer"};
  call(text("allocate ", name_of(span), " ", ways[way],
            options.fixed_address != 0 ? ", at a fixed address" : ""),
       {}, way == 1 ? Blocks::kMaybe : Blocks::kNever, [&] {
         if (way == 0) return zcopy_buffer_allocate(workspace, kBytes, access, &options, &buffer);
         if (way == 2) return zcopy_pool_allocate(pool_.get(), stream.get(), kBytes, &buffer);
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
  Handle& handle = add_root(buffer, add_object(span, access, workspace), workspace);
  if (options.fixed_address != 0) keep_address(handle);
  Root& root = *handle.root;
  root.origin = way == 2 ? Root::Origin::kPool : way == 3 ? Root::Origin::kPointer : root.origin;
  root.pointer = pointer;
  if (way == 1) changed(*root.object, root.queue);
  if (way == 2) {
    root.queue = queue_of(stream);
    note("  on " + name_of(root.queue));
  }
}

void World::open_file() {
  if (!has_room()) return;
  zcopy_workspace* workspace = some_workspace();
  const auto offset = one_of<size_t>({0, 1024, 8});
  const bool by_path = one_in(2);
  const Span span = add_memory(kBytes);
  span.memory->constant = true;
  std::copy_n(&test::pattern(2 * kBytes, 77)[offset], kBytes, span.expected());
  zcopy_buffer* buffer = nullptr;
  call(text("open a file at ", offset, " as ", name_of(span)), {}, Blocks::kNever, [&] {
    if (by_path)
      return zcopy_buffer_open_file(workspace, rig_.file.c_str(), offset, kBytes, nullptr, &buffer);
    const int fd = test::open_for_reading(rig_.file);
    const zcopy_status status =
        zcopy_buffer_open_descriptor(workspace, fd, offset, kBytes, nullptr, &buffer);
    test::close_descriptor(fd);
    return status;
  });
  add_root(buffer, add_object(span, ZCOPY_READ, workspace), workspace);
}

void World::adopt() {
  const Span span{some_host_memory().memory, 0, kBytes};
  zcopy_workspace* workspace = some_workspace();
  if (!has_room()) return;
  const std::optional<Outcome> outcome = wrap_outcome(span, ZCOPY_READ_WRITE, Object::Kind::kOther);
  if (!outcome || !outcome->may_succeed) return;
  const cl::Buffer mem(cl::Context(zcopy_workspace_context(workspace), true), CL_MEM_USE_HOST_PTR,
                       kBytes, span.host());
  zcopy_buffer* buffer = nullptr;
  call(text("adopt a cl_mem over ", name_of(span)), {}, Blocks::kNever,
       [&] { return zcopy_buffer_adopt(workspace, mem(), nullptr, &buffer); });
  add_root(buffer, add_object(span, ZCOPY_READ_WRITE, workspace), workspace);
}

void World::view() {
  Handle* parent = mostly(&Handle::is_plain);
  if (parent == nullptr || !has_room()) return;
  const Span span = some_of(parent->span);
  const size_t excess = one_in(20) ? kBytes : 0;
  Outcome outcome;
  outcome.refuse_if(!parent->attached(), ZCOPY_ERROR_RELEASED);
  outcome.refuse_if(parent->is_image, ZCOPY_ERROR_UNSUPPORTED);
  outcome.refuse_if(excess > 0, ZCOPY_ERROR_OUT_OF_RANGE);
  zcopy_buffer* buffer = nullptr;
  if (call(text("view ", name_of(span), " of ", name_of(*parent)), outcome, Blocks::kNever, [&] {
        return zcopy_buffer_view(parent->buffer, span.offset - parent->span.offset,
                                 span.bytes + excess, &buffer);
      })) {
    add_view(buffer, *parent, span);
  }
}

}  // namespace zcopy::model
