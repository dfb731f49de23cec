// The step that releases buffers and frames.
#include "model/world.hpp"

namespace zcopy::model {

// Brings the oracle to where it will be once the root's memory has been released. This comes
// before the call, since a release callback may run inside it.
void World::leave(Handle& handle) {
  Root& root = *handle.root;
  Object& object = *root.object;
  forget_steady_runs();
  root.gone = true;
  for (Callback* callback : root.old_callbacks) object.callbacks.push_back(callback);
  if (handle.callback != nullptr) object.callbacks.push_back(handle.callback);
  if (!roots_of(object).empty()) {
    for (Handle& view : handles_) {
      if (view.root == &root && view.map) unmapped(view);
    }
    object.has_readers |= handle.callback != nullptr || !root.old_callbacks.empty();
    return;
  }
  for (Handle& other : handles_) {
    if (&other.object() == &object) other.map.reset();
  }
  for (RunMemory* memory : runs_of(object)) commit(*memory);
  // Its results go back now, and so change an input of that run if another import has it in place.
  forget_rival_inputs(object.span);
  for (Io& io : ios_) {
    std::erase_if(io.run.memory_of,
                  [&](const auto& entry) { return entry.second->object == &object; });
    std::erase_if(io.run.memories,
                  [&](const RunMemory& memory) { return memory.object == &object; });
  }
  const Span span = object.span;
  const bool may_overwrite = span.memory->host != nullptr && !span.memory->constant &&
                             objects_over(span).empty() && !is_bound_as_pointer(span) &&
                             !is_borrowed(span);
  for (Callback* callback : object.callbacks) {
    // The oldest is the likeliest to come early.
    callback->poisons = may_overwrite && callback == object.callbacks.front();
    callback->allowed = true;
    borrowed_.push_back({span, nullptr, nullptr, callback});
  }
}

void World::release(Handle& handle) {
  Root& root = *handle.root;
  const bool is_root = handle.parent == nullptr;
  const bool on_stream = one_in(4) && handle.attached() && handle.buffer != nullptr &&
                         root.origin == Root::Origin::kPool;
  const Stream& stream = streams_[below(2)];
  if (handle.map) unmapped(handle);
  if (is_root) {
    leave(handle);
  } else if (handle.callback != nullptr) {
    handle.callback->allowed = true;
    borrowed_.push_back({handle.span, nullptr, nullptr, handle.callback, root.object});
  }
  if (on_stream) root.queue = queue_of(stream);
  call(text("release ", name_of(handle), on_stream ? " on " + name_of(root.queue) : ""), {},
       handle.callback != nullptr ? Blocks::kNever : Blocks::kMaybe, [&] {
         if (handle.frame != nullptr) return zcopy_frame_release(handle.frame);
         if (is_root && root.pointer != nullptr) return zcopy_pointer_free(main_, root.pointer);
         return on_stream ? zcopy_stream_free_buffer(stream.get(), handle.buffer)
                          : zcopy_buffer_release(handle.buffer);
       });
  if (!is_root && handle.frame != nullptr && handle.attached() && handle.callback == nullptr)
    give_back_to_producer(handle);
  handle.buffer = nullptr;
  handle.frame = nullptr;
  *std::ranges::find(slots_, &handle) = nullptr;
  if (is_root) give_up(root.object->span);
}

void World::release() {
  if (Handle* handle = some_handle()) release(*handle);
}

}  // namespace zcopy::model
