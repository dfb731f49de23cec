// Steps that make images: wrapped, allocated, and views of buffers.
#include "model/world.hpp"

namespace zcopy::model {
namespace {

constexpr size_t kPixelBytes = 4;

zcopy_image_layout image_layout(const Plane& plane) {
  return {sizeof(zcopy_image_layout),
          {CL_RGBA, CL_UNORM_INT8},
          plane.row_bytes / kPixelBytes,
          plane.rows,
          plane.pitch,
          0};
}

}  // namespace

// A pitch of 42 is not whole pixels, and one of 256 lets most devices share a buffer's bytes.
Plane World::some_image() {
  Plane plane;
  plane.row_bytes = one_of<size_t>({32, 32, 40});
  plane.rows = one_of<size_t>({4, 4, 3});
  plane.pitch = one_of<size_t>({plane.row_bytes, 42, 64, 256, 256});
  return plane;
}

Plane World::layout_of(const zcopy_buffer* image) {
  zcopy_image_layout layout = ZCOPY_IMAGE_LAYOUT_INIT;
  check(zcopy_query_image_layout(image, &layout));
  return {0, layout.width * kPixelBytes, layout.height, layout.row_pitch};
}

void World::wrap_image() {
  const Plane plane = some_image();
  Memory* memory = some_host_memory().memory;
  const Span span{memory, 1024 * below(2), plane.bytes()};
  const zcopy_access access = one_in(3) ? ZCOPY_READ : ZCOPY_READ_WRITE;
  zcopy_workspace* workspace = some_workspace();
  if (!has_room()) return;
  const std::optional<Outcome> outcome = wrap_outcome(span, access, Object::Kind::kImage);
  if (!outcome) return;
  const zcopy_buffer_options options = options_with_callback(span);
  const zcopy_image_layout layout = image_layout(plane);
  zcopy_buffer* buffer = nullptr;
  if (!call(text("wrap ", name_of(span), " to ", zcopy_access_name(access), " as an image of ",
                 name_of(plane)),
            *outcome, Blocks::kNever, [&] {
              return zcopy_buffer_wrap_image(workspace, span.host(), &layout, access, &options,
                                             &buffer);
            })) {
    return;
  }
  forget_steady_runs();
  Handle& handle = add_root(buffer, add_object(span, access, workspace), workspace);
  handle.object().kind = Object::Kind::kImage;
  handle.planes = {plane};
  handle.is_image = true;
  handle.callback = callback_in(options);
}

void World::allocate_image() {
  const Plane wanted = some_image();
  const zcopy_access access = one_in(5) ? ZCOPY_READ : ZCOPY_READ_WRITE;
  zcopy_workspace* workspace = some_workspace();
  if (!has_room()) return;
  zcopy_buffer_options options = options_with_callback({});
  options.fixed_address = one_in(4) ? 1 : 0;
  const zcopy_image_layout layout = image_layout(wanted);
  zcopy_buffer* buffer = nullptr;
  call(text("allocate an image to ", zcopy_access_name(access), " of ", name_of(wanted),
            options.fixed_address != 0 ? ", at a fixed address" : ""),
       {}, Blocks::kNever,
       [&] { return zcopy_buffer_allocate_image(workspace, &layout, access, &options, &buffer); });
  const Plane plane = layout_of(buffer);
  if (plane.row_bytes != wanted.row_bytes || plane.rows != wanted.rows ||
      plane.pitch < wanted.pitch) {
    refuse("the new image has ", name_of(plane));
  }
  const Span span = add_memory(plane.bytes());
  Handle& handle = add_root(buffer, add_object(span, access, workspace), workspace);
  handle.object().kind = Object::Kind::kImage;
  handle.planes = {plane};
  handle.is_image = true;
  handle.callback = callback_in(options);
  if (options.fixed_address != 0) keep_address(handle);
}

Outcome World::image_view_outcome(const Handle& parent) {
  Outcome outcome;
  outcome.refuse_if(!parent.attached(), ZCOPY_ERROR_RELEASED);
  outcome.refuse_if(parent.is_image, ZCOPY_ERROR_UNSUPPORTED);
  if (!outcome.may_succeed) return outcome;
  cl_mem mem = nullptr;
  size_t offset = 0;
  const zcopy_status has_mem = zcopy_buffer_mem_offset(parent.buffer, &mem, &offset);
  outcome.refuse_if(has_mem != ZCOPY_OK, ZCOPY_ERROR_UNSUPPORTED);
  // Only the call can tell whether the view would be staged.
  outcome.may_refuse_if(parent.root->requires_in_place, ZCOPY_ERROR_NOT_IN_PLACE);
  // Arm's extension forbids the copies that a staged view needs.
  outcome.may_refuse_if(zcopy_buffer_route(parent.buffer) == ZCOPY_ROUTE_ARM_IMPORT,
                        ZCOPY_ERROR_UNSUPPORTED);
  return outcome;
}

void World::view_image() {
  Handle* parent = mostly(&Handle::is_plain);
  Plane plane = some_image();
  const auto offset = one_of<size_t>({0, 0, 64, 1024, 4});
  if (parent == nullptr || !has_room()) return;
  const Span span = parent->span.part(offset, plane.bytes());
  Outcome outcome = image_view_outcome(*parent);
  outcome.refuse_if(!parent->span.contains(span), ZCOPY_ERROR_OUT_OF_RANGE);
  const zcopy_image_layout layout = image_layout(plane);
  zcopy_buffer* buffer = nullptr;
  if (!call(text("view ", name_of(span), " of ", name_of(*parent), " as an image of ",
                 name_of(plane)),
            outcome, Blocks::kNever,
            [&] { return zcopy_buffer_view_image(parent->buffer, offset, &layout, &buffer); })) {
    return;
  }
  plane.is_staged = zcopy_buffer_mem(buffer) == nullptr;
  if (plane.is_staged && parent->root->requires_in_place)
    refuse("the view is staged in spite of require_in_place");
  Handle& handle = add_view(buffer, *parent, span);
  note(plane.is_staged ? "  is staged" : "  shares the bytes");
  handle.planes = {plane};
  handle.is_image = true;
}

// It tries to make one of any kind.
void World::add_some_image() {
  const size_t kind = below(4);
  if (kind == 0) return wrap_image();
  if (kind == 1) return allocate_image();
  if (some_handle(&Handle::is_plain) == nullptr) allocate();
  view_image();
}

}  // namespace zcopy::model
