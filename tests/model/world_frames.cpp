// Steps that make frames. They are then mapped, bound and released like buffers.
#include "model/world.hpp"

namespace zcopy::model {
namespace {

// A plane as frame.h describes it.
struct PlaneFormat {
  size_t element_bytes;
  size_t across;           // How many pixels of a row share an element.
  size_t down;             // How many rows of pixels share a row.
  cl_channel_order order;  // Zero if it has no image.
};

const std::vector<std::pair<zcopy_pixel_format, std::vector<PlaneFormat>>>& pixel_formats() {
  static const std::vector<std::pair<zcopy_pixel_format, std::vector<PlaneFormat>>> formats{
      {ZCOPY_PIXELS_GREY, {{1, 1, 1, CL_R}}},
      {ZCOPY_PIXELS_NV12, {{1, 1, 1, CL_R}, {2, 2, 2, CL_RG}}},
      {ZCOPY_PIXELS_I420, {{1, 1, 1, CL_R}, {1, 2, 2, CL_R}, {1, 2, 2, CL_R}}},
      {ZCOPY_PIXELS_YUYV, {{4, 2, 1, CL_RGBA}}},
      {ZCOPY_PIXELS_RGB, {{3, 1, 1, 0}}},
      {ZCOPY_PIXELS_RGBA, {{4, 1, 1, CL_RGBA}}}};
  return formats;
}

size_t divide_up(size_t count, size_t unit) { return (count + unit - 1) / unit; }

}  // namespace

// A frame's layout without its memory. All offsets count from the start of the picture.
struct World::Picture {
  zcopy_frame_layout layout = ZCOPY_FRAME_LAYOUT_INIT;
  std::vector<cl_channel_order> orders;
  zcopy_access access = ZCOPY_READ_WRITE;
  zcopy_route route = ZCOPY_ROUTE_AUTO;
  Planes crop;
  size_t bytes = 0;  // With the last row's padding.
};

World::Picture World::some_picture() {
  Picture picture;
  zcopy_frame_layout& layout = picture.layout;
  const auto& [pixels, formats] = pixel_formats()[below(pixel_formats().size())];
  layout.format = pixels;
  if (one_in(3)) picture.access = ZCOPY_READ;
  layout.width = one_of<size_t>({8, 7});
  layout.height = one_of<size_t>({4, 5});
  if (one_in(2)) {
    layout.crop_x = 2 * below(2);
    layout.crop_y = 2 * below(2);
    layout.crop_width = one_of<size_t>({0, 3, 4});
    layout.crop_height = below(3);
  }
  layout.as_images = one_in(3) ? 1 : 0;
  const size_t width = layout.crop_width != 0 ? layout.crop_width : layout.width - layout.crop_x;
  const size_t height =
      layout.crop_height != 0 ? layout.crop_height : layout.height - layout.crop_y;
  const auto wanted_pitch = one_of<size_t>({0, 36, 64, 128});
  const bool bottom_up = one_in(4);

  for (size_t i = 0; i < formats.size(); ++i) {
    const PlaneFormat& format = formats[i];
    picture.orders.push_back(format.order);
    Plane whole;
    whole.offset = picture.bytes;
    whole.row_bytes = divide_up(layout.width, format.across) * format.element_bytes;
    whole.rows = divide_up(layout.height, format.down);
    whole.pitch = std::max(whole.row_bytes, wanted_pitch / format.down);
    whole.bottom_up = bottom_up;
    layout.planes[i].offset = whole.top();
    layout.planes[i].pitch = whole.signed_pitch();
    picture.bytes += whole.rows * whole.pitch;

    Plane crop = whole;
    crop.row_bytes = divide_up(width, format.across) * format.element_bytes;
    crop.rows = divide_up(height, format.down);
    const size_t above = layout.crop_y / format.down;
    crop.offset += (bottom_up ? whole.rows - above - crop.rows : above) * whole.pitch +
                   layout.crop_x / format.across * format.element_bytes;
    picture.crop.push_back(crop);
  }
  return picture;
}

// Narrows the handle from the whole picture to its crop, which zcopy must describe alike.
void World::add_planes(Handle& handle, const Picture& picture) {
  if (zcopy_frame_format(handle.frame) != picture.layout.format ||
      zcopy_frame_plane_count(handle.frame) != picture.crop.size()) {
    refuse("the frame has another format or number of planes");
  }
  handle.is_image = picture.layout.as_images != 0;
  const size_t first = picture.crop.front().offset;
  for (Plane plane : picture.crop) {
    zcopy_plane seen = ZCOPY_PLANE_INIT;
    check(zcopy_frame_plane(handle.frame, handle.planes.size(), &seen));
    if (seen.row_bytes != plane.row_bytes || seen.rows != plane.rows ||
        seen.pitch != plane.signed_pitch()) {
      refuse("plane ", handle.planes.size(), " does not have ", name_of(plane));
    }
    plane.offset -= first;
    plane.is_staged = handle.is_image && seen.mem == nullptr;
    handle.planes.push_back(plane);
  }
  handle.span = handle.span.part(first, handle.planes.back().offset + handle.planes.back().bytes());
}

// The release of a frame in a bound buffer has waited for the frame's runs, so the producer writes
// the next picture at once.
void World::give_back_to_producer(const Handle& frame) {
  const Object& object = frame.object();
  const auto is_frames_run = [&](const Borrowed& borrowed) {
    return borrowed.io != nullptr && borrowed.io->unchanged &&
           std::ranges::any_of(borrowed.io->bindings,
                               [&](const auto& entry) { return entry.second.handle == &frame; });
  };
  const bool has_other_users =
      object.was_shared || objects_over(object.span).size() > 1 ||
      !runs_over(object.span).empty() || !regions_of(object).empty() ||
      std::ranges::any_of(borrowed_, [&](const Borrowed& borrowed) {
        return borrowed.span.overlaps(object.span) && !is_frames_run(borrowed);
      });
  const Memory& memory = *frame.span.memory;
  if (!frame.root->bound || has_other_users || memory.host == nullptr || memory.constant) return;
  note("the producer reuses " + name_of(frame.span));
  for (const Span& row : frame.rows()) {
    compare_host("the released frame's", row);
    scribble(row.host(), row);
  }
}

// The picture has its source, and starts `start` bytes into that. Null if it is refused. `owned` is
// what the frame wraps or imports, unless it has a parent.
Handle* World::make_frame(Picture picture, size_t start, Span owned, Handle* parent,
                          zcopy_workspace* workspace, Outcome outcome) {
  zcopy_frame_layout& layout = picture.layout;
  const bool as_images = layout.as_images != 0;
  const Span span = (parent != nullptr ? parent->span : owned).part(start, picture.bytes);
  for (size_t i = 0; i < picture.orders.size(); ++i) {
    layout.planes[i].offset += start;
    outcome.refuse_if(as_images && !rig_.has_images_of(picture.orders[i], picture.access),
                      ZCOPY_ERROR_UNSUPPORTED);
  }
  // The memory may come by Arm's extension, which forbids the copies that a staged image needs.
  outcome.may_refuse_if(as_images && parent == nullptr &&
                            zcopy_workspace_has_route(workspace, ZCOPY_ROUTE_ARM_IMPORT) != 0,
                        ZCOPY_ERROR_UNSUPPORTED);
  // An import may block, and so may the release of what a refused frame has wrapped.
  const bool may_block = span.memory == descriptor_ || !outcome.refusals.empty();

  zcopy_buffer_options options = options_with_callback(owned);
  options.route = picture.route;
  zcopy_frame* frame = nullptr;
  if (!call(text("make a frame of ", zcopy_pixel_format_name(layout.format),
                 as_images ? " images" : "", " to ", zcopy_access_name(picture.access), " in ",
                 name_of(span), parent != nullptr ? " of " + name_of(*parent) : "", ", first with ",
                 name_of(picture.crop[0]), " at ", picture.crop[0].offset),
            outcome, may_block ? Blocks::kMaybe : Blocks::kNever, [&] {
              return zcopy_frame_create(workspace, &layout, picture.access, &options, &frame);
            })) {
    return nullptr;
  }
  Handle& handle = parent != nullptr
                       ? add_view(nullptr, *parent, span)
                       : add_root(nullptr, add_object(owned, picture.access, workspace), workspace);
  handle.frame = frame;
  handle.frame_access = picture.access;
  handle.span = span;
  handle.callback = callback_in(options);
  add_planes(handle, picture);
  if (parent == nullptr) {
    handle.object().kind = Object::Kind::kFrame;
    forget_steady_runs();
  }
  return &handle;
}

void World::wrap_frame() {
  Picture picture = some_picture();
  Memory* block = some_host_memory().memory;
  const Span span{block, one_of<size_t>({0, 0, 128, 1024, 3}), picture.bytes};
  zcopy_workspace* workspace = some_workspace();
  if (!has_room()) return;
  picture.layout.planes[0].ptr = span.host();
  picture.layout.planes[0].bytes = span.bytes;
  const std::optional<Outcome> outcome = wrap_outcome(span, picture.access, Object::Kind::kFrame);
  if (outcome) make_frame(picture, 0, span, nullptr, workspace, *outcome);
}

void World::view_frame() {
  Picture picture = some_picture();
  Handle* parent = mostly(&Handle::is_plain);
  const auto start = one_of<size_t>({0, 0, 128, 1024, 3});
  // Only the last row's padding may be missing, so a larger picture might or might not fit.
  if (parent == nullptr || !has_room() || start + picture.bytes > parent->span.bytes) return;
  const Object& object = parent->object();
  zcopy_workspace* workspace = one_in(8) ? some_workspace() : workspace_in(object.context);
  picture.layout.planes[0].buffer = parent->buffer;
  Outcome outcome =
      bind_outcome(nullptr, object.device_access, reads(picture.access), writes(picture.access));
  if (picture.layout.as_images != 0) outcome.add(image_view_outcome(*parent));
  outcome.refuse_if(!parent->attached(), ZCOPY_ERROR_RELEASED);
  outcome.refuse_if(parent->is_image, ZCOPY_ERROR_UNSUPPORTED);
  outcome.refuse_if(object.context != zcopy_workspace_context(workspace), ZCOPY_ERROR_WRONG_OWNER);
  make_frame(picture, start, {}, parent, workspace, outcome);
}

void World::import_frame() {
  Picture picture = some_picture();
  const auto start = one_of<size_t>({0, 0, 128, 3});
  zcopy_workspace* workspace = some_workspace();
  if (descriptor_ == nullptr || !has_room()) return;
  // Every import has the first bytes, so that any two overlap.
  const Span owned{descriptor_, 0, start + picture.bytes};
  // The rule for several imports depends on their placements and routes. A frame does not give its
  // route, and a staged image hides its import's placement.
  const bool has_khr = zcopy_workspace_has_route(workspace, ZCOPY_ROUTE_KHR_DMA_BUF) != 0;
  const bool by_khr = has_khr && one_in(2);
  const bool is_hidden = !by_khr && (has_khr || picture.layout.as_images != 0);
  if (is_hidden && !objects_over(owned).empty()) return;
  if (by_khr) picture.route = ZCOPY_ROUTE_KHR_DMA_BUF;
  // Frames with no byte in common may or may not count as imports of one memory, unless the driver
  // takes all of it.
  const Spans rows = rows_of(picture.crop, owned.part(start, picture.bytes));
  const Handle* apart = some_handle([&](const Handle& other) {
    return other.span.memory == descriptor_ && other.object().kind == Object::Kind::kFrame &&
           !any_overlap(other.rows(), rows);
  });
  if (apart != nullptr && !by_khr) return;
  const std::optional<Outcome> outcome = new_import_outcome(picture.access);
  if (!outcome) return;
  picture.layout.planes[0].fd = descriptor_->fd;
  const Handle* handle = make_frame(picture, start, owned, nullptr, workspace, *outcome);
  if (handle == nullptr) return;
  zcopy_placement placement{};
  check(zcopy_frame_placement(handle->frame, &placement, nullptr));
  const bool coherent = !by_khr && placement == ZCOPY_IN_PLACE;
  imported(handle->object(), is_hidden ? std::nullopt : std::optional(coherent));
}

}  // namespace zcopy::model
