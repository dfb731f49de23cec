// Steps that copy: zcopy_copy and its kin, outside runs and inside, and transfers.
#include "model/world.hpp"

namespace zcopy::model {
namespace {

bool fits_into(const Handle& target, const Handle& source) {
  if (!source.is_image || !target.is_image) return source.span.bytes <= target.span.bytes;
  return source.planes[0].row_bytes <= target.planes[0].row_bytes &&
         source.planes[0].rows <= target.planes[0].rows;
}

}  // namespace

// This and the next two are empty if the headers leave the case open.
std::optional<World::Side> World::host_side(Span whole, const Plane& plane, bool is_target,
                                            Outcome& outcome) {
  if (is_target && whole.memory->constant) return std::nullopt;
  Side side;
  side.whole = whole;
  side.rows = plane.rows_in(whole);
  side.name = name_of(whole);
  side.location = zcopy_at_host(whole.host(), plane.pitch);
  for (const Span& row : side.rows) {
    if (is_between_rows(row)) return std::nullopt;
    outcome.refuse_if(device_has(row, is_target), ZCOPY_ERROR_OVERLAP);
  }
  // An unmap, or a map that is still on its way, would race with the copy.
  for (const Object* object : objects_over(whole)) {
    if (outcome.may_succeed &&
        (!regions_of(*object).empty() || object->has_writers || object->has_readers)) {
      return std::nullopt;
    }
  }
  return side;
}

std::optional<World::Side> World::buffer_side(Handle& handle, const Spans& rows, size_t pitch,
                                              bool is_target, Outcome& outcome) {
  Side side;
  side.handle = &handle;
  side.rows = rows;
  side.whole = rows.front().part(0, rows.back().end() - rows.front().offset);
  side.name = text(name_of(side.whole), " of ", name_of(handle));
  side.location = zcopy_at_buffer(handle.buffer, side.whole.offset - handle.span.offset, pitch);
  const Object& object = handle.object();
  const Memory& memory = *side.whole.memory;
  const std::vector<RunMemory*> runs = runs_of(object);
  if (is_target && handle.attached() && !memory.constant && runs.size() == 1 &&
      runs[0]->outputs.empty() && any_overlap(rows, runs[0]->inputs)) {
    outcome.refuse_if(true, ZCOPY_ERROR_IN_RUN);
    outcome.may_refuse_if(device_has(handle.span, true, &object) || !other_imports(object).empty(),
                          ZCOPY_ERROR_OVERLAP);
    return side;
  }
  if ((is_target && memory.constant && memory.host != nullptr) || !runs.empty() || object.stale ||
      (is_target ? !may_change(object) : object.was_shared && object.has_writers)) {
    return std::nullopt;
  }
  // import.h does not list copies among the calls that another import can forbid.
  if (handle.attached() &&
      (!import_outcome(object, is_target).may_succeed || !follow_other_imports(object))) {
    return std::nullopt;
  }
  const zcopy_access access = is_target ? ZCOPY_WRITE : ZCOPY_READ;
  // Images are handed over in whole rows.
  const bool is_image = object.kind == Object::Kind::kImage;
  for (const Span& row : is_image ? Spans{handle.span} : rows) {
    if ((is_target && is_between_rows(row)) ||
        std::ranges::any_of(regions_of(object), [&](const Region* region) {
          return writes(region->access) && region->span.overlaps(row) &&
                 (region->span.contains(row) || is_image);
        })) {
      return std::nullopt;
    }
    outcome.add(map_outcome(handle, row, access, false));
  }
  // Whole rows of an image may or may not reach the memory of others that the copy's bytes do not.
  if (is_image && is_target && device_has(handle.span, true, &object)) return std::nullopt;
  return side;
}

std::optional<World::Side> World::some_side(size_t row_bytes, size_t rows, bool is_target,
                                            Handle* favourite, Outcome& outcome) {
  Plane plane{0, row_bytes, rows, rows == 1 ? row_bytes : row_bytes * (1 + below(3))};
  const size_t kind = below(5);
  Handle* handle = kind == 0 && favourite != nullptr ? favourite : some_buffer();
  const Span host{some_host_memory().memory, 0, kBytes};
  const size_t unit = one_in(4) ? 1 : row_bytes;
  if (kind == 3) handle = nullptr;

  if (kind != 4 && handle != nullptr && handle->is_image) {
    const Plane& image = handle->planes[0];
    if (rows <= image.rows && row_bytes <= image.row_bytes) {
      plane.pitch = image.pitch;
      plane.offset = below(image.rows - rows + 1) * image.pitch;
      plane.offset += below((image.row_bytes - row_bytes) / unit + 1) * unit;
      return buffer_side(*handle, plane.rows_in(handle->span), plane.pitch, is_target, outcome);
    }
  } else if (const Span within = handle != nullptr ? handle->span : host;
             kind != 4 && plane.bytes() <= within.bytes) {
    const size_t first = below((within.bytes - plane.bytes()) / unit + 1) * unit;
    const Span whole = within.part(first, plane.bytes());
    return handle != nullptr
               ? buffer_side(*handle, plane.rows_in(whole), plane.pitch, is_target, outcome)
               : host_side(whole, plane, is_target, outcome);
  }
  Side side;
  side.whole = add_memory(plane.bytes());
  side.rows = plane.rows_in(side.whole);
  side.scratch = &scratch_.emplace_back(plane.bytes());
  side.name = "scratch memory";
  scribble(side.scratch->data(), side.whole);
  side.location = zcopy_at_host(side.scratch->data(), plane.pitch);
  return side;
}

// Waits for what the user must, and says whether the sides overlap. zcopy itself orders a copy
// after a run in flight that has its ordinary memory.
void World::prepare(const Side& to, const Side& from, Outcome& outcome) {
  outcome.refuse_if(any_overlap(to.rows, from.rows), ZCOPY_ERROR_OVERLAP);
  for (const Side* side : {&to, &from}) {
    if (!outcome.may_succeed || side->scratch != nullptr || side->is_in_run) continue;
    if (side->handle != nullptr) {
      await_other_users(*side->handle, side->whole);
    } else {
      await(side->whole, false);
    }
  }
}

void World::copied(const Side& to, const Side& from, const std::shared_ptr<Event>& done) {
  for (size_t row = 0; row < to.rows.size(); ++row) {
    std::copy_n(from.rows[row].expected(), from.rows[row].bytes, to.rows[row].expected());
  }
  if (to.handle != nullptr) changed(to.handle->object(), to.handle->root->queue);
  for (Object* object : objects_over(to.whole)) {
    object->stale |= to.handle == nullptr || object != &to.handle->object();
  }
  for (const Side* side : {&to, &from}) {
    if (side->is_in_run) continue;
    Object* object = side->handle != nullptr ? &side->handle->object() : nullptr;
    if (object != nullptr) object->has_readers |= object->was_shared;
    if (object != nullptr) object->was_launched = true;
    if (done && (object == nullptr || side->handle->root->bound))
      borrowed_.push_back({side->whole, nullptr, done, nullptr, object});
  }
  if (to.scratch != nullptr) {
    const Expected& expected = to.whole.memory->expected;
    if (!done) compare("the copy", to.scratch->data(), expected.data(), expected.size());
    witnesses_.push_back(
        {"the copy of " + from.name, expected, [&bytes = *to.scratch] { return bytes; }});
  }
  if (from.scratch != nullptr && !done) std::ranges::fill(*from.scratch, 0xee);
}

// An asynchronous copy blocks for a buffer or a run of another context.
bool World::copies_at_once(const Side& side, cl_context context) const {
  if (side.handle != nullptr) return side.handle->object().context == context;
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
  // The headers do not say whether an input may be written if its cl_mem also has an output.
  if (is_target && !name_writes(name) && !memory->outputs.empty()) return;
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
  outcome.refuse_if(is_target && !name_writes(name), ZCOPY_ERROR_IN_RUN);
  const Stream* stream =
      one_in(4) && context == rig_.in_order.context() ? &streams_[below(2)] : nullptr;
  copy(is_target ? inner : *outer, is_target ? *outer : inner, outcome, workspace_in(context),
       stream);
  if (one_in(2)) use_name(io, name);
  if (one_in(2)) end(io);
}

void World::transfer() {
  const bool wants_images = one_in(2);
  // Chance alone seldom has two images alive at once.
  const auto is_image = [](const Handle* handle) {
    return handle != nullptr && handle->buffer != nullptr && handle->is_image;
  };
  for (auto count = std::ranges::count_if(slots_, is_image); wants_images && count < 2; ++count)
    add_some_image();
  const Wanted suits = [&](const Handle& handle) { return handle.is_image || !wants_images; };
  Handle* source = mostly(suits);
  Handle* target = mostly([&](const Handle& handle) { return &handle != source && suits(handle); });
  if (target == nullptr && one_in(4)) target = some_buffer();
  if (source == nullptr || target == nullptr) return;
  if (!fits_into(*target, *source) && !one_in(4)) std::swap(source, target);

  // A plain buffer is taken to have the image's pitch.
  Plane from_plane = (source->is_image || !target->is_image ? source : target)->planes_or_all()[0];
  Plane to_plane = from_plane;
  if (target->is_image) to_plane.pitch = target->planes[0].pitch;
  const auto transfer = [&] {
    return zcopy_buffer_transfer(target->buffer, source->buffer, nullptr);
  };
  const std::string what = text("transfer ", name_of(*source), " to ", name_of(*target));
  Outcome outcome;
  if (!fits_into(*target, *source)) {
    outcome.refuse_if(true, ZCOPY_ERROR_OUT_OF_RANGE);
    // Any other fault may be reported first.
    outcome.add(idle_outcome(*source));
    outcome.add(idle_outcome(*target));
    call(what, outcome, Blocks::kMaybe, transfer);
    return;
  }
  Spans from_rows = from_plane.rows_in(source->span);
  Spans to_rows = to_plane.rows_in(target->span);
  // A plain source may end before the image does, also inside a row.
  std::erase_if(from_rows, [&](Span row) { return !source->span.overlaps(row); });
  to_rows.resize(from_rows.size());
  from_rows.back().bytes =
      std::min(from_rows.back().end(), source->span.end()) - from_rows.back().offset;
  to_rows.back().bytes = from_rows.back().bytes;

  if (source->span.memory == descriptor_ && target->span.memory == descriptor_ &&
      source->root != target->root) {
    return;  // As for a copy between two imports.
  }
  const auto from = buffer_side(*source, from_rows, from_plane.pitch, false, outcome);
  const auto to = buffer_side(*target, to_rows, to_plane.pitch, true, outcome);
  if (!from || !to) return;
  prepare(*to, *from, outcome);
  if (call(what, outcome, Blocks::kMaybe, transfer)) copied(*to, *from, nullptr);
}

}  // namespace zcopy::model
