// How steps pick their objects.
#include "model/world.hpp"

namespace zcopy::model {

// Mostly whole quarters, so that ranges often are equal, nested or neighbours.
Span World::some_of(Span span) {
  if (one_in(2) || span.bytes < 4) return span;
  const size_t unit = one_in(4) ? 1 : span.bytes / 4;
  const size_t first = below(span.bytes / unit);
  return span.part(first * unit, (1 + below(span.bytes / unit - first)) * unit);
}

Span World::some_host_memory() {
  const size_t pick = below(kBlocks);
  return some_of({blocks_[pick % blocks_.size()], 0, kBytes});
}

// Null if none is as wanted.
Handle* World::some_handle(const Wanted& wanted) {
  const size_t first = below(slots_.size());
  for (size_t i = 0; i < slots_.size(); ++i) {
    Handle* handle = slots_[(first + i) % slots_.size()];
    if (handle != nullptr && (!wanted || wanted(*handle))) return handle;
  }
  return nullptr;
}

Handle* World::some_buffer() {
  return some_handle([](const Handle& handle) { return handle.buffer != nullptr; });
}

// Mostly a buffer that suits the step, and now and then any, for the refusals.
Handle* World::mostly(const Wanted& wanted) {
  if (one_in(6)) return some_buffer();
  return some_handle([&](const Handle& handle) {
    return handle.buffer != nullptr && handle.attached() && wanted(handle);
  });
}

zcopy_workspace* World::some_workspace() {
  const size_t pick = below(6);
  return pick == 0 ? rig_.other_context.get() : pick == 1 ? second_.get() : main_;
}

zcopy_workspace* World::workspace_in(cl_context context) const {
  return context == rig_.other_context.context() ? rig_.other_context.get() : main_;
}

Io& World::some_io() {
  Io& io = ios_[below(ring_ != nullptr ? ios_.size() : kOwnIos)];
  zcopy_workspace* workspace = some_workspace();
  if (io.io == nullptr) {
    io.first_queue = io.queue = queue_of(workspace);
    call(text("create ", name_of(io), " on ", name_of(io.queue)), {}, Blocks::kNever,
         [&] { return zcopy_io_create(workspace, &io.io); });
  }
  return io;
}

// Mostly one with no run open, since that refuses every change.
Io& World::some_idle_io() {
  Io* io = &some_io();
  for (int tries = 0; tries < 2 && io->in_run; ++tries) io = &some_io();
  return *io;
}

std::string World::some_name() { return one_of({"in", "in2", "out", "out2", "update", "in"}); }

// Mostly one that is bound.
std::string World::some_name_of(const Io& io) {
  if (io.bindings.empty() || one_in(6)) return some_name();
  return std::next(io.bindings.begin(), static_cast<ptrdiff_t>(below(io.bindings.size())))->first;
}

// Mostly one whose direction the device access allows.
std::string World::some_name_for(const Handle& handle) {
  if (writes(handle.device_access()) || one_in(8)) return some_name();
  return one_of({"in", "in2"});
}

cl::CommandQueue World::some_queue() {
  return one_in(3) ? queue_of(streams_[below(2)]) : queue_of(some_workspace());
}

}  // namespace zcopy::model
