// Steps that bind and unbind pointers, rows, buffers and frames.
#include "model/world.hpp"

namespace zcopy::model {
namespace {

zcopy_status set_name(zcopy_io* io, const std::string& name, const Binding& binding) {
  const zcopy_access direction = direction_of(name);
  const auto pick = [&](auto input, auto output, auto inout) {
    return direction == ZCOPY_READ ? input : direction == ZCOPY_OVERWRITE ? output : inout;
  };
  const Plane& part = binding.part;
  if (binding.handle == nullptr) {
    uint8_t* host = binding.pointer.host();
    if (binding.is_rows)
      return zcopy_set_rows(io, name.c_str(), direction, host, part.row_bytes, part.rows,
                            part.pitch);
    if (direction == ZCOPY_READ) return zcopy_set_input(io, name.c_str(), host, part.bytes());
    if (direction == ZCOPY_OVERWRITE) return zcopy_set_output(io, name.c_str(), host, part.bytes());
    return zcopy_set_inout(io, name.c_str(), host, part.bytes());
  }
  if (binding.handle->frame != nullptr) {
    const auto set = pick(zcopy_set_input_frame, zcopy_set_output_frame, zcopy_set_inout_frame);
    return set(io, name.c_str(), binding.handle->frame);
  }
  if (binding.is_range)
    return zcopy_set_range(io, name.c_str(), direction, binding.handle->buffer, part.offset,
                           part.bytes());
  const auto set = pick(zcopy_set_input_buffer, zcopy_set_output_buffer, zcopy_set_inout_buffer);
  return set(io, name.c_str(), binding.handle->buffer, part.bytes());
}

}  // namespace

// The buffer that a pointer to these bytes binds, which is the oldest that holds them. Of several
// that share its cl_mem, it is one that is bound already, if there is any.
Root* World::root_at(Span span, cl_context context) {
  for (const Object* object : objects_over(span)) {
    if (object->span.offset != span.offset || !object->span.contains(span) ||
        object->context != context || object->kind == Object::Kind::kImage) {
      continue;
    }
    const std::vector<Root*> roots = roots_of(*object);
    const auto found = std::ranges::find_if(roots, &Root::bound);
    return found != roots.end() ? *found : roots.front();
  }
  return nullptr;
}

// The headers do not say whether a pointer binds a frame that starts there.
bool World::starts_a_frame(Span span) {
  return std::ranges::any_of(objects_over(span), [&](const Object* object) {
    return object->span.offset == span.offset && object->kind == Object::Kind::kFrame;
  });
}

Outcome World::pointer_outcome(Span span, bool reading, bool writing, cl_context context) {
  Outcome outcome;
  const Root* root = root_at(span, context);
  if (root != nullptr) outcome = bind_outcome(root, root->object->device_access, reading, writing);
  for (const Object* object : objects_over(span)) {
    if (root != nullptr && object == root->object) continue;
    outcome.refuse_if(writing || writes(object->device_access), ZCOPY_ERROR_OVERLAP);
  }
  return outcome;
}

// Without a root, it only says whether the device access allows that use.
Outcome World::bind_outcome(const Root* root, zcopy_access access, bool reading, bool writing) {
  Outcome outcome;
  outcome.refuse_if((reading && !reads(access)) || (writing && !writes(access)),
                    ZCOPY_ERROR_INVALID_ARGUMENT);
  outcome.refuse_if(root != nullptr && !root->bound && !regions_of(*root->object).empty(),
                    ZCOPY_ERROR_MAPPED);
  return outcome;
}

// The next run of any io may have to make a cl_mem, and so may block.
void World::forget_steady_runs() {
  for (Io& io : ios_) io.unchanged = false;
}

void World::bound(Root& root) {
  if (root.bound) return;
  root.bound = true;
  forget_steady_runs();
  // The binding has waited for every kernel that may have used the buffer.
  if (roots_of(*root.object).size() == 1)
    root.object->has_readers = root.object->has_writers = false;
}

void World::bind(Io& io, const std::string& name, const Binding& binding) {
  cl_context context = context_of(io.queue)();
  const Handle* handle = binding.handle;
  Outcome outcome;
  Root* root = nullptr;
  if (handle != nullptr) {
    root = handle->root;
    outcome = bind_outcome(root, handle->device_access(), name_reads(name), name_writes(name));
    outcome.refuse_if(!handle->attached(), ZCOPY_ERROR_RELEASED);
    outcome.refuse_if(handle->object().context != context, ZCOPY_ERROR_WRONG_OWNER);
  } else {
    if ((binding.pointer.memory->constant && name_writes(name)) ||
        starts_a_frame(binding.pointer)) {
      return;
    }
    await(binding.pointer, false);
    root = root_at(binding.pointer, context);
    outcome = pointer_outcome(binding.pointer, name_reads(name), name_writes(name), context);
  }
  outcome.refuse_if(io.in_run, ZCOPY_ERROR_IN_RUN);

  if (!call(
          text("bind ", name_of(binding.span()), handle != nullptr ? " of " + name_of(*handle) : "",
               binding.is_rows ? " in " + name_of(binding.part) : "", " as '", name, "' of ",
               name_of(io)),
          outcome, Blocks::kMaybe, [&] { return set_name(io.io, name, binding); })) {
    return;
  }
  if (root != nullptr) bound(*root);
  forget_steady_runs();
  const auto old = io.bindings.extract(name);
  io.bindings[name] = binding;
  if (old.empty()) return;
  waited_for(io);
  if (old.mapped().handle == nullptr) give_up(old.mapped().pointer);
}

void World::bind(Io& io) {
  const bool any = one_in(8);
  const Wanted suits = [&](const Handle& one) {
    return any || (one.attached() && one.object().context == context_of(io.queue)());
  };
  Binding binding;
  // Images and frames are rarer than plain buffers, so they get a turn of their own.
  const size_t kind = below(5);
  if (kind == 0)
    binding.handle = some_handle([&](const Handle& one) { return !one.is_plain() && suits(one); });
  if (kind <= 2 && binding.handle == nullptr) binding.handle = some_handle(suits);
  if (binding.handle == nullptr) binding.pointer = some_host_memory();
  const bool may_be_part = binding.handle != nullptr && binding.handle->is_plain();
  binding.part = one_row(0, may_be_part ? some_of(binding.base()).bytes : binding.base().bytes);
  const std::string name = binding.handle != nullptr ? some_name_for(*binding.handle) : some_name();
  bind(io, name, binding);
}

void World::bind_whole(Io& io, Handle& handle) {
  const std::string name = some_name_for(handle);
  bind(io, name, {&handle, {}, one_row(0, handle.span.bytes)});
}

void World::bind() { bind(some_idle_io()); }

void World::bind_range() {
  Io& io = some_idle_io();
  Binding binding;
  binding.handle = some_handle(&Handle::is_plain);
  if (binding.handle == nullptr) return;
  const Span range = some_of(binding.base());
  binding.part = one_row(range.offset - binding.base().offset, range.bytes);
  binding.is_range = true;
  const std::string name = some_name_for(*binding.handle);
  bind(io, name, binding);
}

// A crop in the left or the right half of the memory, seen as a picture with a pitch of 128.
Binding World::some_rows(Memory* memory, size_t column) {
  constexpr size_t kPitch = 128;
  Binding binding;
  binding.is_rows = true;
  binding.part.row_bytes = one_of<size_t>({kPitch / 2, kPitch / 2, 21});
  binding.part.rows = 2 + below(5);
  binding.part.pitch = kPitch;
  const size_t top = one_of<size_t>({0, 0, 1, 8}) * kPitch;
  const size_t indent = one_in(2) ? kPitch / 2 - binding.part.row_bytes : 0;
  binding.pointer = {memory, top + column * kPitch / 2 + indent, binding.part.bytes()};
  return binding;
}

void World::bind_rows() {
  Io& io = some_idle_io();
  const std::string name = some_name();
  Memory* memory = some_host_memory().memory;
  Binding binding = some_rows(memory, below(2));
  // Another pitch, with which the rows cross those of other crops.
  if (one_in(4)) binding.part.pitch = one_of<size_t>({binding.part.row_bytes, 100});
  binding.pointer.bytes = binding.part.bytes();
  bind(io, name, binding);
}

// The two halves of one picture, in one io or in two whose runs are then open at once.
void World::bind_side_by_side() {
  Memory* memory = some_host_memory().memory;
  std::array<Io*, 2> ios{};
  for (size_t column = 0; column < ios.size(); ++column) {
    ios[column] = &some_idle_io();
    const std::string name = some_name();
    bind(*ios[column], name, some_rows(memory, column));
  }
  if (!ios[0]->in_run) begin(*ios[0]);
  whole_run(*ios[1]);
  if (ios[0]->in_run && !one_in(4)) whole_run(*ios[0]);
}

void World::unbind_name() {
  Io& io = some_idle_io();
  const std::string name = some_name_of(io);
  Outcome outcome;
  outcome.refuse_if(io.in_run, ZCOPY_ERROR_IN_RUN);
  outcome.refuse_if(!io.bindings.contains(name), ZCOPY_ERROR_UNKNOWN_NAME);
  if (!call(text("unbind '", name, "' of ", name_of(io)), outcome, Blocks::kMaybe,
            [&] { return zcopy_io_unbind(io.io, name.c_str()); })) {
    return;
  }
  const Binding old = io.bindings.at(name);
  io.bindings.erase(name);
  forget_steady_runs();
  waited_for(io);
  if (old.handle == nullptr) give_up(old.pointer);
}

void World::unbind_buffer() {
  const Handle* handle = mostly([](const Handle& one) { return one.root->bound; });
  if (handle == nullptr) return;
  Object& object = handle->object();
  const bool changes = handle->root->bound || !handle->attached();
  if (changes && !may_change(object)) return;
  Outcome outcome;
  if (changes) {
    outcome = idle_outcome(*handle);
    outcome.add(import_outcome(object));
  }
  if (changes && outcome.may_succeed) {
    if (!follow_other_imports(object)) return;
    await_other_users(*handle, object.span);
  }
  if (!call(text("make ", name_of(*handle), " ordinary"), outcome, Blocks::kUnlessImported,
            [&] { return zcopy_buffer_unbind(handle->buffer); }) ||
      !changes) {
    return;
  }
  forget_steady_runs();
  handle->root->bound = false;
  object.stale = false;
  changed(object, handle->root->queue);
}

}  // namespace zcopy::model
