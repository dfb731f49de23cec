// Steps that copy: zcopy_copy and its kin, transfers, and the pipeline.
#include "model/world.hpp"

namespace zcopy::model {

using tools::text;

struct World::Side {
  zcopy_location location{};
  Handle* handle = nullptr;
  std::vector<Span> rows;
  Span whole;
  Bytes* scratch = nullptr;  // Set for memory that only this copy uses.
  std::string name;
};

// Empty if the headers leave the case open.
std::optional<World::Side> World::side_of(Handle* handle, Span whole, size_t row_bytes,
                                          size_t pitch, bool is_target, Outcome& outcome) {
  Side side;
  side.handle = handle;
  side.whole = whole;
  side.name = text(name_of(whole), handle != nullptr ? " of " + name_of(*handle) : "");
  for (size_t first = 0; first < whole.bytes; first += pitch) {
    side.rows.push_back(whole.part(first, row_bytes));
  }
  if (is_target && whole.memory->constant && whole.memory->host != nullptr) return std::nullopt;
  if (handle == nullptr) {
    side.location = zcopy_at_host(whole.host(), pitch);
    for (const Span& row : side.rows) {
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
  side.location = zcopy_at_buffer(handle->buffer, whole.offset - handle->span.offset, pitch);
  const Object& object = handle->object();
  if (!loans_of(object).empty() || object.stale ||
      (is_target ? !may_change(object) : object.was_shared && object.has_writers)) {
    return std::nullopt;
  }
  const zcopy_access access = is_target ? ZCOPY_WRITE : ZCOPY_READ;
  // Images are handed over in whole rows.
  for (const Span& row : object.image_pitch != 0 ? std::vector{handle->span} : side.rows) {
    if (std::ranges::any_of(regions_of(object), [&](const Region* region) {
          return writes(region->access) && region->span.overlaps(row) &&
                 (region->span.contains(row) || object.image_pitch != 0);
        })) {
      return std::nullopt;
    }
    for (const zcopy_status status : map_outcome(*handle, row, access, false).refusals) {
      outcome.refuse_if(true, status);
    }
  }
  return side;
}

std::optional<World::Side> World::some_side(size_t row_bytes, size_t rows, bool is_target,
                                            Handle* favourite, Outcome& outcome) {
  const size_t pitch = rows == 1 ? row_bytes : row_bytes * (1 + below(3));
  const size_t bytes = (rows - 1) * pitch + row_bytes;
  const size_t kind = below(5);
  Handle* handle = kind == 0 && favourite != nullptr ? favourite : some_handle();
  const Span host{some_host_memory().memory, 0, kBytes};
  if (kind == 3) handle = nullptr;
  Span within = handle != nullptr ? handle->span : host;
  if (handle != nullptr && handle->object().image_pitch != 0) {
    within = rows_of(&handle->object(), within)[below(Rig::kImageRows)];
  }
  if (kind == 4 || within.bytes < bytes) {
    Side side;
    side.whole = add_memory(bytes);
    side.scratch = &scratch_.emplace_back(bytes);
    side.name = "scratch memory";
    scribble(side.scratch->data(), side.whole);
    side.location = zcopy_at_host(side.scratch->data(), pitch);
    for (size_t row = 0; row < rows; ++row)
      side.rows.push_back(side.whole.part(row * pitch, row_bytes));
    return side;
  }
  const size_t unit = one_in(4) ? 1 : row_bytes;
  return side_of(handle, within.part(below((within.bytes - bytes) / unit + 1) * unit, bytes),
                 row_bytes, pitch, is_target, outcome);
}

// Waits for what the user must, and says whether the sides overlap.
void World::prepare(const Side& to, const Side& from, Outcome& outcome) {
  for (const Span& target : to.rows) {
    for (const Span& source : from.rows)
      outcome.refuse_if(target.overlaps(source), ZCOPY_ERROR_OVERLAP);
  }
  for (const Side* side : {&to, &from}) {
    if (!outcome.may_succeed || side->scratch != nullptr) continue;
    side->handle != nullptr ? await_other_users(*side->handle, side->whole)
                            : await(side->whole, true);
  }
}

void World::copied(const Side& to, const Side& from, const std::shared_ptr<Event>& done) {
  for (size_t row = 0; row < to.rows.size(); ++row) {
    std::copy_n(from.rows[row].expected(), from.rows[row].bytes, to.rows[row].expected());
  }
  if (to.handle != nullptr) changed(to.handle->object(), to.handle->root->home);
  for (Object* object : objects_over(to.whole)) {
    object->stale |= to.handle == nullptr || object != &to.handle->object();
  }
  for (const Side* side : {&to, &from}) {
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

void World::copy() {
  const size_t rows = one_in(2) ? 1 : 2 + below(3);
  const size_t row_bytes = std::array<size_t, 4>{16, 128, 100, kBytes / rows}[below(4)];
  Outcome outcome;
  const std::optional<Side> from = some_side(row_bytes, rows, false, nullptr, outcome);
  if (!from) return;
  const std::optional<Side> to = some_side(row_bytes, rows, true, from->handle, outcome);
  if (!to) return;
  prepare(*to, *from, outcome);

  const size_t way = below(4);  // Blocking twice, without waiting, and on a stream.
  const Stream& stream = streams_[below(2)];
  zcopy_workspace* workspace = some_workspace();
  const cl::CommandQueue queue(way == 3 ? stream.queue() : zcopy_workspace_queue(workspace), true);
  const auto is_near = [&](const Side& side) {
    return side.handle == nullptr ||
           side.handle->object().context == queue.getInfo<CL_QUEUE_CONTEXT>()();
  };
  const std::vector<cl_event> after = way >= 2 ? some_events(queue) : std::vector<cl_event>();
  cl_event done = nullptr;
  if (!call(text(way >= 2 ? "copy without waiting " : "copy ", rows, " rows of ", row_bytes,
                 " from ", from->name, " to ", to->name, " on ", name_of(queue)),
            outcome,
            way >= 2 && is_near(*to) && is_near(*from) ? Blocks::kUnlessImported : Blocks::kMaybe,
            [&] {
              if (way < 2)
                return zcopy_copy(workspace, to->location, from->location, row_bytes, rows);
              return way == 2 ? zcopy_copy_async(workspace, to->location, from->location, row_bytes,
                                                 rows, after.size(), after.data(), &done)
                              : zcopy_stream_copy_async(stream.get(), to->location, from->location,
                                                        row_bytes, rows, after.size(), after.data(),
                                                        &done);
            })) {
    return;
  }
  for (const Side* side : {&*to, &*from}) {
    if (way == 3 && side->handle != nullptr && is_near(*side)) side->handle->root->home = queue;
  }
  copied(*to, *from, done != nullptr ? std::make_shared<Event>(done) : nullptr);
}

void World::transfer() {
  Handle* source = some_handle();
  Handle* target = some_handle();
  if (source == nullptr || source->object().image_pitch != 0 || target->object().image_pitch != 0 ||
      source->span.bytes > target->span.bytes) {
    return;
  }
  const size_t bytes = source->span.bytes;
  Outcome outcome;
  const auto from = side_of(source, source->span, bytes, bytes, false, outcome);
  const auto to = side_of(target, target->span.part(0, bytes), bytes, bytes, true, outcome);
  if (!from || !to) return;
  prepare(*to, *from, outcome);
  if (call(text("transfer ", from->name, " to ", to->name), outcome, Blocks::kMaybe,
           [&] { return zcopy_buffer_transfer(target->buffer, source->buffer, nullptr); })) {
    copied(*to, *from, nullptr);
  }
}

// One array goes through in chunks, and is observed or updated.
void World::pipeline() {
  Handle* handle = one_in(2) ? some_handle() : nullptr;
  const Span span = handle != nullptr ? handle->span : some_host_memory();
  const bool writing = !span.memory->constant && one_in(2);
  zcopy_workspace* workspace = some_workspace();
  PipelineOptions options;
  options.chunk_items = one_in(2) ? 0 : 512;
  Outcome outcome;
  if (handle != nullptr) {
    const Object& object = handle->object();
    if (object.image_pitch != 0 || !loans_of(object).empty() || object.was_shared ||
        !may_change(object) || !regions_of(object).empty()) {
      return;
    }
    outcome.refuse_if(!handle->attached(), ZCOPY_ERROR_RELEASED);
    outcome.refuse_if(!reads(object.device_access) || (writing && !writes(object.device_access)),
                      ZCOPY_ERROR_INVALID_ARGUMENT);
    if (outcome.may_succeed) await_other_users(*handle, span);
  } else {
    outcome.refuse_if(device_has(span, writing), ZCOPY_ERROR_OVERLAP);
    for (const Object* object : objects_over(span)) {
      if (outcome.may_succeed && (object->has_writers || object->has_readers)) return;
    }
    for (Handle& other : handles_) {
      if (other.map && other.span.memory == span.memory && outcome.may_succeed) {
        if (!other.map->touched) return;
      }
    }
    if (outcome.may_succeed) await(span, true);
  }

  const zcopy_pipeline_array array{handle != nullptr ? nullptr : span.host(),
                                   handle != nullptr ? handle->buffer : nullptr, 1,
                                   writing ? ZCOPY_READ_WRITE : ZCOPY_READ};
  std::function<void(const zcopy_chunk&)> enqueue = [&](const zcopy_chunk& chunk) {
    Argument argument;
    argument.set = [&](cl_kernel kernel, cl_uint index) {
      tools::check_opencl(clSetKernelArg(kernel, index, sizeof(cl_mem), chunk.mems), "an argument");
    };
    enqueue_kernel(cl::CommandQueue(chunk.queue, true), argument,
                   {span.part(chunk.first_item, chunk.items)}, array.device_access, "a chunk");
  };
  if (!call(text("pipeline ", name_of(span), handle != nullptr ? " of " + name_of(*handle) : ""),
            outcome, Blocks::kMaybe, [&] {
              return test::status_of([&] {
                Workspace borrowed(workspace);
                Pipeline pipeline(borrowed, options);
                borrowed.detach();
                pipeline.run({array}, span.bytes, enqueue);
              });
            })) {
    return;
  }
  for (Io& io : ios_) io.unchanged = false;
  if (handle != nullptr) return bound(*handle->root);
  for (Object* object : objects_over(span)) object->stale |= writing && object->was_shared;
}

}  // namespace zcopy::model
