// The two sides of a copy or a transfer: choosing them, waiting for them, and what they then hold.
#include "model/world.hpp"

namespace zcopy::model {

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

}  // namespace zcopy::model
