// Steps that call zcopy_copy and its kin, outside runs and inside.
#include "model/world.hpp"

namespace zcopy::model {

// An asynchronous copy blocks for a buffer or a run of another context.
bool World::copies_at_once(const Side& side, cl_context context) const {
  if (side.handle != nullptr) return side.handle->object().context == context;
  for (const Io& io : ios_) {
    for (const RunMemory& memory : io.run.memories) {
      if (memory.span.overlaps(side.whole) && context_of(io.queue)() != context) return false;
    }
  }
  return std::ranges::none_of(borrowed_, [&](const Borrowed& borrowed) {
    return borrowed.io != nullptr && borrowed.span.overlaps(side.whole) &&
           context_of(borrowed.io->queue)() != context;
  });
}

// It goes on the stream, if one is given.
void World::copy(const Side& to, const Side& from, Outcome outcome, zcopy_workspace* workspace,
                 const Stream* stream) {
  // Only the user could order the two imports' work, and that of one copy has no order.
  if (to.handle != nullptr && from.handle != nullptr && to.whole.memory == descriptor_ &&
      from.whole.memory == descriptor_ && to.handle->root != from.handle->root) {
    return;
  }
  prepare(to, from, outcome);
  const size_t rows = to.rows.size();
  const size_t row_bytes = to.rows[0].bytes;
  const bool async = stream != nullptr || one_in(3);
  const cl::CommandQueue queue = stream != nullptr ? queue_of(*stream) : queue_of(workspace);
  cl_context context = context_of(queue)();
  const std::vector<cl_event> after = async ? some_events(queue) : std::vector<cl_event>();
  const bool at_once = async && copies_at_once(to, context) && copies_at_once(from, context);
  cl_event done = nullptr;
  if (!call(text(async ? "copy without waiting " : "copy ", rows, " rows of ", row_bytes, " from ",
                 from.name, " to ", to.name, " on ", name_of(queue)),
            outcome, at_once ? Blocks::kUnlessImported : Blocks::kMaybe, [&] {
              if (!async) return zcopy_copy(workspace, to.location, from.location, row_bytes, rows);
              if (stream == nullptr) {
                return zcopy_copy_async(workspace, to.location, from.location, row_bytes, rows,
                                        after.size(), after.data(), &done);
              }
              return zcopy_stream_copy_async(stream->get(), to.location, from.location, row_bytes,
                                             rows, after.size(), after.data(), &done);
            })) {
    return;
  }
  for (const Side* side : {&to, &from}) {
    if (stream != nullptr && side->handle != nullptr && side->handle->object().context == context)
      side->handle->root->queue = queue;
  }
  copied(to, from, done != nullptr ? std::make_shared<Event>(done) : nullptr);
}

void World::copy() {
  const size_t rows = one_in(2) ? 1 : 2 + below(3);
  const auto row_bytes = one_of<size_t>({16, 32, 128, 100, kBytes / rows});
  Outcome outcome;
  const std::optional<Side> from = some_side(row_bytes, rows, false, nullptr, outcome);
  if (!from) return;
  const std::optional<Side> to = some_side(row_bytes, rows, true, from->handle, outcome);
  if (!to) return;
  zcopy_workspace* workspace = some_workspace();
  const Stream* stream = one_in(4) ? &streams_[below(2)] : nullptr;
  copy(*to, *from, outcome, workspace, stream);
}

// Copies from or to a name of an open run, between its kernels.
void World::copy_in_run() {
  Io& io = some_io();
  std::string name = some_name();
  // A staged image view has its bytes in another cl_mem during the run, so it is the hardest case.
  Handle* image = some_handle([](const Handle& one) {
    return one.buffer != nullptr && one.is_image && one.planes[0].is_staged;
  });
  if (image != nullptr && !io.in_run) bind(io, name, {image, {}, one_row(0, image->span.bytes)});
  if (io.bindings.empty()) bind(io);
  if (!io.in_run) begin(io);
  if (io.run.memory_of.empty()) return;
  if (!io.run.memory_of.contains(name)) name = io.run.memory_of.rbegin()->first;
  RunMemory* memory = io.run.memory_of.at(name);
  const Binding& binding = io.bindings.at(name);
  const bool is_target = one_in(2);
  const Object* object = memory->object;
  // The buffer that a pointer stood for may have gone, and a frame's name stands for one plane.
  if (!binding.attached() || (object != nullptr && object->was_shared) ||
      (binding.handle != nullptr && binding.handle->frame != nullptr)) {
    return;
  }

  if (one_in(2)) use_name(io, name);

  zcopy_buffer* buffer = nullptr;
  check(zcopy_io_buffer(io.io, name.c_str(), &buffer));
  // "Copies need a plain cl_mem", and Arm's extension forbids commands on its imports.
  cl_mem mem = nullptr;
  size_t offset = 0;
  if ((object != nullptr && object->kind == Object::Kind::kImage) ||
      zcopy_buffer_route(buffer) == ZCOPY_ROUTE_ARM_IMPORT ||
      zcopy_buffer_mem_offset(buffer, &mem, &offset) != ZCOPY_OK) {
    return;
  }
  Plane plane = binding.planes()[0];
  if (one_in(2)) {
    // The right half of the lower rows.
    plane.offset += plane.rows / 2 * plane.pitch + plane.row_bytes / 2;
    plane.rows -= plane.rows / 2;
    plane.row_bytes -= plane.row_bytes / 2;
  }
  Side inner;
  inner.is_in_run = true;
  inner.whole = {&memory->on_device, binding.base().offset, binding.base().bytes};
  inner.rows = plane.rows_in(inner.whole);
  inner.name = text("'", name, "' of ", name_of(io), " at ", plane.offset);
  inner.location = zcopy_at_buffer(buffer, plane.offset, plane.pitch);

  Outcome outcome;
  const std::optional<Side> outer =
      some_side(plane.row_bytes, plane.rows, !is_target, nullptr, outcome);
  cl_context context = context_of(io.queue)();
  if (!outer || outer->whole.memory == memory->span.memory ||
      (outer->handle != nullptr && outer->handle->object().context != context)) {
    return;
  }
  // A copy must not write what is only an input.
  for (const Span& row : plane.rows_in(binding.base()))
    outcome.refuse_if(is_target && !name_writes(name) && !covered(memory->outputs, row),
                      ZCOPY_ERROR_IN_RUN);
  const Stream* stream =
      one_in(4) && context == rig_.in_order.context() ? &streams_[below(2)] : nullptr;
  if (is_target) forget_rival_inputs(memory->span);
  copy(is_target ? inner : *outer, is_target ? *outer : inner, outcome, workspace_in(context),
       stream);
  if (one_in(2)) use_name(io, name);
  if (one_in(2)) end(io);
}

}  // namespace zcopy::model
