// Steps that give a handle another cl_mem: new backings and moves.
#include "model/world.hpp"

namespace zcopy::model {

// The handle stays, and its views are detached.
Root& World::reroot(Handle& handle, Object* object) {
  Root& root = roots_.emplace_back(*handle.root);
  handle.root->gone = true;
  handle.root = &root;
  root.object = object;
  root.gone = false;
  return root;
}

void World::set_backing() {
  Handle* handle = some_buffer();
  const Span span = some_host_memory();
  if (handle == nullptr || span == handle->span) return;
  const Root& old = *handle->root;
  const zcopy_access access = old.object->device_access;
  std::optional<Outcome> outcome = wrap_outcome(span, access, Object::Kind::kWrap);
  if (!outcome) return;
  outcome->refuse_if(span.overlaps(old.object->span), ZCOPY_ERROR_OVERLAP);
  // A name that used more bytes than the new backing has would be refused at its next run.
  if (outcome->may_succeed && (span.bytes < handle->span.bytes || !objects_over(span).empty()))
    return;
  outcome->add(idle_outcome(*handle));
  outcome->refuse_if(
      handle->parent != nullptr || old.origin == Root::Origin::kPool || handle->is_image,
      ZCOPY_ERROR_UNSUPPORTED);
  outcome->refuse_if(handle->parent == nullptr && old.pointer != nullptr, ZCOPY_ERROR_WRONG_OWNER);
  const zcopy_buffer_options options = options_with_callback(span);
  if (outcome->may_succeed) leave(*handle);
  if (!call(text("give ", name_of(*handle), " the backing ", name_of(span)), *outcome,
            Blocks::kMaybe, [&] {
              return zcopy_buffer_set_backing(handle->buffer, span.host(), span.bytes, &options);
            })) {
    return;
  }
  Root& root = reroot(*handle, wrapped_object(span, access, workspace_in(old.object->context)));
  root.old_callbacks.clear();
  root.fixed_address = nullptr;
  root.requires_in_place = false;
  handle->callback = callback_in(options);
  handle->span = span;
  give_up(old.object->span);
}

// The same pointer and size, with new options.
void World::set_same_backing() {
  Handle* handle = some_handle([](const Handle& one) {
    return one.is_plain() && one.parent == nullptr && one.span.memory->is_block();
  });
  if (handle == nullptr) return;
  Object& object = handle->object();
  const Span span = handle->span;
  // Views may or may not be detached, and other users may or may not go on sharing the cl_mem.
  if (some_handle([&](const Handle& other) { return other.parent == handle; }) != nullptr ||
      object.was_shared || objects_over(span).size() > 1 || is_bound_as_pointer(span) ||
      !may_change(object)) {
    return;
  }
  zcopy_buffer_options options = options_with_callback(span);
  const size_t way = below(3);
  options.require_in_place = way == 1 ? 1 : 0;
  options.force_staging = way == 2 ? 1 : 0;
  zcopy_placement placement{};
  call("ask how " + name_of(span) + " would be wrapped", {}, Blocks::kMaybe, [&] {
    BufferOptions plain;
    plain.force_staging = options.force_staging;
    return zcopy_query_placement(workspace_in(object.context), span.host(), span.bytes,
                                 object.device_access, &plain, &placement, nullptr);
  });
  Outcome outcome = idle_outcome(*handle);
  // With require_in_place, zcopy also takes a route that it would not choose by itself.
  outcome.may_refuse_if(way == 1 && placement != ZCOPY_IN_PLACE, ZCOPY_ERROR_NOT_IN_PLACE);
  // No query can foresee that Arm's driver will refuse a page which another buffer has imported.
  outcome.may_refuse_if(way == 1 && test::shared_workspace().has_route(ZCOPY_ROUTE_ARM_IMPORT),
                        ZCOPY_ERROR_NOT_IN_PLACE);
  await_other_users(*handle, span);
  if (!call(text("give ", name_of(*handle), " its own backing again",
                 std::array{"", ", in place", ", staged"}[way]),
            outcome, Blocks::kMaybe, [&] {
              return zcopy_buffer_set_backing(handle->buffer, span.host(), span.bytes, &options);
            })) {
    return;
  }
  if (way != 0 &&
      zcopy_buffer_placement(handle->buffer) != (way == 1 ? ZCOPY_IN_PLACE : ZCOPY_STAGED))
    refuse("the buffer is ", zcopy_placement_name(zcopy_buffer_placement(handle->buffer)));
  forget_steady_runs();
  if (handle->callback != nullptr) handle->root->old_callbacks.push_back(handle->callback);
  handle->callback = callback_in(options);
  handle->root->requires_in_place = way == 1;
  object.has_own_placement = way != 0;
  object.kind = Object::Kind::kWrap;
  if (!handle->root->bound) changed(object, handle->root->queue);
}

// Gives an allocated image the pitch that it has after a move, and returns its new memory.
Span World::moved_image(Handle& handle) {
  const Plane plane = layout_of(handle.buffer);
  const Plane& old = handle.planes[0];
  if (plane.row_bytes != old.row_bytes || plane.rows != old.rows || plane.pitch < old.pitch)
    refuse("the moved image has ", name_of(plane));
  const Spans from = handle.rows();
  handle.span = add_memory(plane.bytes());
  handle.planes = {plane};
  const Spans to = handle.rows();
  for (size_t row = 0; row < to.size(); ++row)
    std::copy_n(from[row].expected(), from[row].bytes, to[row].expected());
  return handle.span;
}

void World::move() {
  Handle* handle = some_buffer();
  zcopy_workspace* to = one_in(3) ? rig_.other_context.get() : some_workspace();
  if (handle == nullptr) return;
  const Object old = handle->object();
  const bool crosses = old.context != zcopy_workspace_context(to);
  const bool is_import = old.span.memory == descriptor_;
  // Other users of the memory may or may not let it go to another context.
  if (crosses && ((!is_import && objects_over(old.span).size() > 1) ||
                  roots_of(handle->object()).size() > 1 || is_bound_as_pointer(old.span) ||
                  !old.callbacks.empty() || old.device_access == ZCOPY_OVERWRITE)) {
    return;
  }
  Outcome outcome = idle_outcome(*handle);
  const bool is_root = handle->parent == nullptr;
  outcome.refuse_if(crosses && (!is_root || handle->root->origin == Root::Origin::kPool),
                    ZCOPY_ERROR_UNSUPPORTED);
  outcome.refuse_if(crosses && is_root && handle->root->pointer != nullptr,
                    ZCOPY_ERROR_WRONG_OWNER);
  if (crosses && is_import && outcome.may_succeed) {
    // A bound import is not the device's, but its move may have to make it so for a moment.
    const Outcome imports = import_outcome(handle->object());
    if (!imports.may_succeed || !follow_other_imports(handle->object())) return;
    outcome.add(imports);
  }
  if (crosses) await(old.span, false);
  const cl::CommandQueue queue = queue_of(to);
  if (!call(text("move ", name_of(*handle), " to ", name_of(queue)), outcome,
            crosses ? Blocks::kMaybe : Blocks::kNever,
            [&] { return zcopy_buffer_move(handle->buffer, to, nullptr); })) {
    return;
  }
  if (crosses) {
    const bool is_allocated_image = handle->is_image && old.span.memory->host == nullptr;
    const Span span = is_allocated_image ? moved_image(*handle) : old.span;
    Object* object = add_object(span, old.device_access, to);
    // An adopted cl_mem cannot follow, so its memory is now wrapped.
    object->kind = span.memory->is_block() && !handle->is_image ? Object::Kind::kWrap : old.kind;
    object->is_coherent = is_coherent(handle->buffer);
    changed(*object, queue);
    reroot(*handle, object);
    forget_steady_runs();
  }
  handle->root->queue = queue;
}

}  // namespace zcopy::model
