// The host's own use of memory, and its waits for that.
#include "model/world.hpp"

namespace zcopy::model {

// The host writes new values.
void World::scribble(uint8_t* host, Span span) {
  const Bytes fresh = test::pattern(span.bytes, random_());
  std::ranges::copy(fresh, host);
  std::ranges::copy(fresh, span.expected());
  for (Object* object : objects_over(span)) {
    const std::vector<Root*> roots = roots_of(*object);
    object->stale |= std::ranges::any_of(roots, &Root::bound);
  }
}

bool World::is_borrowed(Span span) const {
  return std::ranges::any_of(borrowed_, [&](const Borrowed& b) { return b.span.overlaps(span); });
}

void World::await_if(const std::function<bool(const Borrowed&)>& wanted) {
  for (const Borrowed& borrowed : borrowed_) {
    if (wanted(borrowed)) await(borrowed);
  }
  std::erase_if(borrowed_, wanted);
}

// Waits for what the headers tell the user to wait for, and for nothing else.
void World::await(Span span, bool runs_too) {
  await_if([&](const Borrowed& borrowed) {
    return borrowed.span.overlaps(span) && (borrowed.io == nullptr || runs_too);
  });
}

void World::await(const Borrowed& borrowed) {
  Callback* callback = borrowed.callback;
  call(text("wait until ", name_of(borrowed.span), " is free"), {}, Blocks::kMaybe, [&] {
    if (borrowed.fence) {
      if (!test::eventually([&] { return borrowed.fence->has_signalled(); }))
        refuse("an exported fence never signalled");
      const cl::Event event(borrowed.event->get(), true);
      if (event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() != CL_COMPLETE)
        refuse("an exported fence signalled before its event had completed");
    } else if (borrowed.event) {
      borrowed.event->wait();
    }
    if (callback == nullptr) return ZCOPY_OK;
    const bool came = test::eventually([&] {
      if (callback->calls > 0) return true;
      // The driver lets go only once the test's own queues have been flushed.
      for (const cl::CommandQueue& queue : queues_) queue.flush();
      return false;
    });
    if (!came) refuse("a release callback never ran");
    return ZCOPY_OK;
  });
  if (callback == nullptr || !callback->poisons) return;
  compare(name_of(borrowed.span) + " in its release callback", callback->seen.data(),
          borrowed.span.expected(), borrowed.span.bytes);
  std::fill_n(borrowed.span.expected(), borrowed.span.bytes, 0xdd);
}

// zcopy orders a call on a buffer after all work on that buffer, and after the runs of other
// imports. Other users of the same host memory are the caller's to wait for.
void World::await_other_users(const Handle& handle, Span span) {
  if (!other_imports(handle.object()).empty()) return await(span, false);
  if (objects_over(span).size() > 1 || is_bound_as_pointer(span)) return await(span, true);
  await_if([&](const Borrowed& borrowed) {
    return borrowed.span.overlaps(span) && borrowed.through != &handle.object();
  });
}

// The memory may be freed now, unless something else has it. Overwriting it at once exposes a
// kernel that reads it later, and a write-back that comes later.
void World::give_up(Span span) {
  if (span.memory->host == nullptr || !objects_over(span).empty() || is_bound_as_pointer(span) ||
      is_borrowed(span)) {
    return;
  }
  note(text("check and reuse ", name_of(span)));
  compare_host("the free", span);
  if (!span.memory->constant) scribble(span.host(), span);
}

void World::settle() {
  open_gates();
  note("finish every queue");
  for (const cl::CommandQueue& queue : queues_) queue.flush();
  for (const cl::CommandQueue& queue : queues_) queue.finish();
  await_if([](const Borrowed&) { return true; });
  for (Object& object : objects_)
    object.has_readers = object.has_writers = object.was_launched = false;
}

// For the descriptor's memory, the host plays the producer.
void World::touch_host() {
  Span span = some_host_memory();
  if (descriptor_ != nullptr && has_imports_ && one_in(3)) span.memory = descriptor_;
  const bool writing = !span.memory->constant && !one_in(3);
  for (Object* object : objects_over(span)) {
    const std::vector<Root*> roots = roots_of(*object);
    const bool is_hosts = std::ranges::any_of(roots, &Root::bound) && runs_of(*object).empty();
    // A handle with a release callback goes without waiting for the kernels that were given it.
    const bool shared = !std::ranges::all_of(roots, &Root::bound) ||
                        (object->was_shared && !object->callbacks.empty());
    // The producer sees what is written through a map only after the unmap.
    if (span.memory == descriptor_ && !regions_of(*object).empty()) return;
    if (!is_hosts || (shared && (object->has_readers || object->has_writers))) return;
  }
  if (!runs_over(span).empty()) return;
  await(span, true);
  note(text("the host ", writing ? "reads and writes " : "reads ", name_of(span)));
  compare_host("the host's", span);
  if (writing) scribble(span.host(), span);
}

}  // namespace zcopy::model
