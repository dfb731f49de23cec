// The step that transfers a whole buffer or image to another.
#include "model/world.hpp"

namespace zcopy::model {
namespace {

bool fits_into(const Handle& target, const Handle& source) {
  if (!source.is_image || !target.is_image) return source.span.bytes <= target.span.bytes;
  return source.planes[0].row_bytes <= target.planes[0].row_bytes &&
         source.planes[0].rows <= target.planes[0].rows;
}

}  // namespace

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
