// The step that imports a descriptor, and the rules for several imports of one memory.
#include "model/world.hpp"

namespace zcopy::model {

// A real driver would not take a memfd for a dma-buf.
bool World::imports_memory() {
  const Workspace& workspace = test::shared_workspace();
  return kHasDescriptors &&
         (test::layer() != nullptr || !(workspace.has_route(ZCOPY_ROUTE_KHR_DMA_BUF) ||
                                        workspace.has_route(ZCOPY_ROUTE_ARM_IMPORT) ||
                                        workspace.has_route(ZCOPY_ROUTE_QCOM_HOST_PTR)));
}

// Empty unless the object is an import.
std::vector<Object*> World::other_imports(const Object& object) {
  if (object.span.memory != descriptor_) return {};
  std::vector<Object*> others = objects_over(object.span);
  std::erase(others, &object);
  return others;
}

// What the other imports say to a map of this one, or to its becoming the device's.
Outcome World::import_outcome(const Object& object, bool host_writes) {
  Outcome outcome;
  if (object.span.memory != descriptor_) return outcome;
  for (const Object* other : other_imports(object)) {
    outcome.may_refuse_if(
        (object.was_written || other->was_written) && exclude_each_other(object, *other, true),
        ZCOPY_ERROR_OVERLAP);
    if (!exclude_each_other(object, *other, host_writes)) continue;
    // A mapped import is the host's, but its unmap cannot be refused.
    const bool is_mapped = !regions_of(*other).empty();
    const bool is_devices = !runs_of(*other).empty() || !roots_of(*other).front()->bound;
    outcome.refuse_if(is_devices && !is_mapped, ZCOPY_ERROR_OVERLAP);
    outcome.may_refuse_if(is_mapped, ZCOPY_ERROR_OVERLAP);
  }
  // An import whose release callback is still to come may or may not have gone.
  for (const Borrowed& borrowed : borrowed_) {
    outcome.may_refuse_if(borrowed.span.memory == descriptor_ && borrowed.callback != nullptr,
                          ZCOPY_ERROR_OVERLAP);
  }
  return outcome;
}

// Only the user can order work on two imports outside runs. This waits for the others' work, and
// returns false if one is still in use.
bool World::follow_other_imports(const Object& object) {
  if (object.span.memory != descriptor_) return true;
  const std::vector<Object*> others = other_imports(object);
  bool all_bound = std::ranges::all_of(roots_of(object), &Root::bound);
  for (const Object* other : others) {
    if (!regions_of(*other).empty() || !runs_of(*other).empty()) return false;
    all_bound &= roots_of(*other).front()->bound;
  }
  await_if([&](const Borrowed& borrowed) {
    return borrowed.span.memory == descriptor_ && borrowed.callback != nullptr;
  });
  if (!others.empty() && !all_bound && last_import_ != &object) settle();
  last_import_ = &object;
  return true;
}

// False for a run with two imports, of which one is not bound yet, or both are coherent and one is
// written: nothing says when the other sees those writes.
bool World::is_clear_what_imports_do(const Run& run) {
  for (const RunMemory& one : run.memories) {
    for (const RunMemory& other : run.memories) {
      if (&one == &other || one.span.memory != descriptor_ || other.span.memory != descriptor_)
        continue;
      if (!roots_of(*one.object).front()->bound ||
          (!one.outputs.empty() && !exclude_each_other(*one.object, *other.object)))
        return false;
    }
  }
  return true;
}

// Empty if the headers leave the case open.
std::optional<Outcome> World::new_import_outcome(zcopy_access access) {
  const Span all{descriptor_, 0, kBytes};
  Outcome outcome;
  for (const Object* other : objects_over(all)) {
    if (!other->is_coherent.has_value() || !regions_of(*other).empty()) return std::nullopt;
    const bool is_devices = !runs_of(*other).empty() || !roots_of(*other).front()->bound;
    const bool conflicts = is_devices && (writes(access) || writes(other->device_access));
    outcome.refuse_if(conflicts && !*other->is_coherent, ZCOPY_ERROR_OVERLAP);
    // A read-only import counts as written if it has yet to pass on what a map or a copy wrote.
    outcome.may_refuse_if(is_devices && other->was_written && !*other->is_coherent,
                          ZCOPY_ERROR_OVERLAP);
    // The new one's placement is not known yet, so imported() checks a success.
    outcome.may_refuse_if(conflicts, ZCOPY_ERROR_OVERLAP);
    // Its first contents would race with that work.
    if (other->has_writers && outcome.may_succeed) settle();
  }
  if (outcome.may_succeed) await(all, false);
  return outcome;
}

void World::imported(Object& object, std::optional<bool> coherent) {
  has_imports_ = true;
  forget_steady_runs();
  object.is_coherent = coherent;
  if (!import_outcome(object).may_succeed)
    refuse("two imports of one memory are the device's, and can disagree");
}

void World::import_memory() {
  if (descriptor_ == nullptr || !has_room()) return;
  const Span span{descriptor_, 0, one_of({kBytes, kBytes, kBytes / 2})};
  const zcopy_access access = one_in(3) ? ZCOPY_READ : ZCOPY_READ_WRITE;
  zcopy_workspace* workspace = some_workspace();
  const Handle* exporter = some_handle([&](const Handle& handle) {
    return handle.span.memory == descriptor_ && handle.buffer != nullptr &&
           handle.parent == nullptr;
  });
  if (one_in(2)) exporter = nullptr;
  // As import.h advises, the first import is mostly bound before the second is made.
  Handle* first = some_handle([&](const Handle& handle) {
    return handle.span.memory == descriptor_ && handle.attached() && !handle.root->bound;
  });
  if (first != nullptr && !one_in(3)) bind_whole(some_idle_io(), *first);
  const std::optional<Outcome> outcome = new_import_outcome(access);
  if (!outcome) return;

  zcopy_external_memory memory = ZCOPY_EXTERNAL_MEMORY_INIT;
  memory.fd = descriptor_->fd;
  if (exporter != nullptr) {
    call("export " + name_of(*exporter), {}, Blocks::kNever,
         [&] { return zcopy_buffer_export(exporter->buffer, &memory); });
    if (memory.bytes != exporter->span.bytes) refuse("the export has ", memory.bytes, " bytes");
  }
  memory.bytes = span.bytes;
  zcopy_buffer_options options = options_with_callback(span);
  // So that imports with different placements meet in every configuration.
  options.force_staging = one_in(5) ? 1 : 0;
  zcopy_buffer* buffer = nullptr;
  const bool made =
      call(text("import ", name_of(span), " to ", zcopy_access_name(access),
                options.force_staging != 0 ? ", staged" : ""),
           *outcome, Blocks::kMaybe,
           [&] { return zcopy_buffer_import(workspace, &memory, access, &options, &buffer); });
  if (exporter != nullptr) test::close_descriptor(memory.fd);
  if (!made) return;
  Handle& handle = add_root(buffer, add_object(span, access, workspace), workspace);
  handle.callback = callback_in(options);
  imported(handle.object(), is_coherent(buffer));
  if (!other_imports(handle.object()).empty() && one_in(2)) bind_whole(some_idle_io(), handle);
}

}  // namespace zcopy::model
