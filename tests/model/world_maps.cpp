// Steps that map buffers and frames, and use their bytes on the host.
#include "model/world.hpp"

namespace zcopy::model {

// Waits for what the user must. Empty if the headers leave the case open.
std::optional<Outcome> World::prepare_map(const Handle& handle, Span span, zcopy_access access) {
  const Object& object = handle.object();
  // zcopy cannot know that the test has protected the pages.
  if (writes(access) && span.memory->constant && span.memory->host != nullptr) return std::nullopt;
  if (writes(access) ? !may_change(object) || (span.memory->is_block() && runs_of(object).empty() &&
                                               is_between_rows(span))
                     : object.was_shared && object.has_writers) {
    return std::nullopt;
  }
  if (map_outcome(handle, span, access, true).may_succeed) {
    if (!follow_other_imports(object)) return std::nullopt;
    await_other_users(handle, span);
  }
  // Those waits may have settled an open case.
  return map_outcome(handle, span, access, true);
}

void World::mapped(Handle& handle, Span span, zcopy_access access, std::vector<MappedRow> rows,
                   Event ready) {
  for (const MappedRow& row : rows) {
    if (span.memory->is_block() && row.address != row.span.host())
      refuse("the map of wrapped memory gave another address");
  }
  if (handle.map) {
    ++handle.map->depth;
    return;
  }
  std::shared_ptr<Region> region = region_around(handle.object(), span, access);
  const bool opens = !region;
  if (opens) region = std::make_shared<Region>(Region{span, access});
  if (opens && access == ZCOPY_OVERWRITE) {
    for (const MappedRow& row : rows) std::fill_n(row.span.expected(), row.span.bytes, kUndefined);
  }
  handle.object().was_written |= writes(access);
  handle.map = Map{span, access, region, std::move(rows), std::move(ready), opens};
}

void World::map_buffer(Handle& handle, Span span, zcopy_access access) {
  const bool async = one_in(3);
  const std::optional<Outcome> outcome = prepare_map(handle, span, access);
  if (!outcome) return;
  const std::vector<cl_event> after =
      async ? some_events(handle.root->queue) : std::vector<cl_event>();
  // It may have to wait for another import's run in another context.
  const bool at_once = async && other_imports(handle.object()).empty();
  void* address = nullptr;
  cl_event ready = nullptr;
  const size_t offset = span.offset - handle.span.offset;
  if (!call(text(async ? "map without waiting " : "map ", name_of(span), " of ", name_of(handle),
                 " to ", zcopy_access_name(access)),
            *outcome, at_once ? Blocks::kNever : Blocks::kMaybe, [&] {
              return async ? zcopy_buffer_map_async(handle.buffer, access, offset, span.bytes,
                                                    after.size(), after.data(), &address, &ready)
                           : zcopy_buffer_map_range(handle.buffer, access, offset, span.bytes,
                                                    &address);
            })) {
    return;
  }
  auto* const fixed = static_cast<uint8_t*>(zcopy_buffer_host_pointer(handle.buffer));
  if (fixed != nullptr && address != fixed + offset)
    refuse("the map is not at the buffer's host pointer");
  // An image view maps like any view, with the bytes between its rows.
  const bool only_pixels = handle.object().kind == Object::Kind::kImage;
  std::vector<MappedRow> rows;
  for (const Span& row : only_pixels ? handle.rows() : Spans{span}) {
    if (span.contains(row))
      rows.push_back({static_cast<uint8_t*>(address) + (row.offset - span.offset), row});
  }
  mapped(handle, span, access, std::move(rows), Event(ready));
  if (handle.map->depth == 1 && (!async || one_in(2))) touch(handle);
}

void World::map_frame(Handle& handle, zcopy_access access) {
  // The bytes between the rows keep their values, so other maps may see such a map as ZCOPY_WRITE.
  // It is therefore never open beside another.
  const bool overwrites = access == ZCOPY_OVERWRITE;
  if (overwrites && !regions_of(handle.object()).empty()) return;
  const std::optional<Outcome> outcome = prepare_map(handle, handle.span, access);
  if (!outcome) return;
  std::array<void*, ZCOPY_MOST_PLANES> tops{};
  if (!call(text("map ", name_of(handle), " to ", zcopy_access_name(access)), *outcome,
            Blocks::kMaybe, [&] { return zcopy_frame_map(handle.frame, access, tops.data()); })) {
    return;
  }
  std::vector<MappedRow> rows;
  for (size_t i = 0; i < handle.planes.size(); ++i) {
    const Plane& plane = handle.planes[i];
    uint8_t* first_byte = static_cast<uint8_t*>(tops[i]) - (plane.top() - plane.offset);
    for (const Span& row : plane.rows_in(handle.span))
      rows.push_back({first_byte + (row.offset - handle.span.offset - plane.offset), row});
  }
  mapped(handle, handle.span, access, std::move(rows), Event());
  if (handle.map->depth == 1) touch(handle);
  if (overwrites) unmap(handle);
}

void World::map() {
  Handle* handle = some_handle();
  if (handle == nullptr) return;
  const auto access = static_cast<zcopy_access>(one_in(3) ? 1 : 1 + below(4));
  if (handle->frame != nullptr) return map_frame(*handle, access);
  const Span span = some_of(handle->span);
  map_buffer(*handle, handle->is_image ? handle->span : span, access);
}

void World::touch(Handle& handle) {
  Map& map = *handle.map;
  if (!handle.attached() || (writes(map.access) && !may_change(handle.object()))) return;
  // A copy may have been started since the map, by another way to the same bytes.
  if (map.touched || map.ready) await(map.span, true);
  map.touched = true;
  call(text("the host uses the map of ", name_of(handle)), {}, Blocks::kMaybe, [&] {
    map.ready.wait();
    return ZCOPY_OK;
  });
  const bool writes_all = map.access == ZCOPY_OVERWRITE || one_in(2);
  const std::string what = "the map of " + name_of(handle);
  for (const auto& [address, row] : map.rows) {
    if (reads(map.access)) compare(what, address, row.expected(), row.bytes);
    if (writes(map.access)) scribble(address, row.part(0, writes_all ? row.bytes : row.bytes / 2));
  }
}

void World::touch_map() {
  Handle* handle = some_handle([](const Handle& one) { return one.map.has_value(); });
  if (handle != nullptr) touch(*handle);
}

void World::unmapped(Handle& handle) {
  handle.map->region->opener_has_left |= handle.map->opened_region;
  if (writes(handle.map->region->access)) changed(handle.object(), handle.root->queue);
  handle.map.reset();
}

void World::changed(Object& object, const cl::CommandQueue& queue) {
  object.has_readers |= object.has_writers && object.was_shared && object.last_writer() != queue();
  object.has_writers = true;
  object.was_written = true;
  object.last_writer = queue;
}

void World::unmap(Handle& handle) {
  Outcome outcome;
  outcome.refuse_if(!handle.attached(), ZCOPY_ERROR_RELEASED);
  outcome.refuse_if(!handle.map, ZCOPY_ERROR_NOT_MAPPED);
  const bool async = one_in(3) && handle.frame == nullptr;
  const std::vector<cl_event> after =
      async ? some_events(handle.root->queue) : std::vector<cl_event>();
  if (!call(text("unmap ", name_of(handle)), outcome, Blocks::kUnlessImported, [&] {
        if (handle.frame != nullptr) return zcopy_frame_unmap(handle.frame);
        return async ? zcopy_buffer_unmap_async(handle.buffer, after.size(), after.data(), nullptr)
                     : zcopy_buffer_unmap(handle.buffer);
      })) {
    return;
  }
  --handle.map->depth;
  if (handle.map->depth == 0) unmapped(handle);
}

void World::unmap() {
  const bool any = one_in(8);
  Handle* handle = some_handle([&](const Handle& one) { return any || one.map; });
  if (handle != nullptr) unmap(*handle);
}

}  // namespace zcopy::model
