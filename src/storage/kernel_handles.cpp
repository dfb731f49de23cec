#include "storage/kernel_handles.hpp"

#include "memory/image_of_buffer.hpp"

namespace zcopy::core {
namespace {

Mem create_sub_buffer(const Allocation& allocation, Range range) {
  cl_mem parent = allocation.mem;
  cl_buffer_region region{range.offset, range.bytes};
  // Sub-buffers cannot nest, and an adopted cl_mem may be one already.
  if (allocation.request.is(kClMem)) {
    if (auto* outer = info<cl_mem>(clGetMemObjectInfo, parent, CL_MEM_ASSOCIATED_MEMOBJECT)) {
      region.origin += info<size_t>(clGetMemObjectInfo, parent, CL_MEM_OFFSET);
      parent = outer;
    }
  }
  return Mem(checked("clCreateSubBuffer", clCreateSubBuffer, parent, 0,
                     CL_BUFFER_CREATE_TYPE_REGION, &region));
}

// Makes the image over the storage's own bytes. Returns why that is not possible, or "".
std::string try_to_share(Locked& state, ImageView& image, cl_mem_flags flags) {
  const Allocation& allocation = state.allocation();
  const std::byte* host = allocation.host != nullptr ? allocation.host : allocation.request.host;
  std::string obstacle = why_image_cannot_share(allocation.device(), image.layout, host);
  if (!obstacle.empty()) return obstacle;

  cl_mem buffer = allocation.mem;
  if (image.layout.offset > 0) {
    buffer = add_sub_buffer(state, image.layout.padded_span());
    if (buffer == nullptr) {
      return concat("there can be no sub-buffer at offset ", image.layout.offset,
                    ", which must be a multiple of ", allocation.workspace->sub_buffer_alignment());
    }
    image.sub_buffer = image.layout.padded_span();
  }
  try {
    image.mem = create_sharing_image(allocation.workspace->context(), flags, image.layout, buffer);
  } catch (const Error& error) {
    return concat("the driver would not share the bytes (", error.what(), ")");
  }
  return "";
}

void make_staged(const Locked& state, ImageView& image, cl_mem_flags flags,
                 const std::string& why) {
  const Allocation& allocation = state.allocation();
  if (allocation.request.policy.require_in_place)
    fail(ZCOPY_ERROR_NOT_IN_PLACE, "require_in_place is set, but the image would be a copy: ", why);
  if (!state->memory->traits.takes_commands) {
    fail(ZCOPY_ERROR_UNSUPPORTED, why, ", and the route '",
         zcopy_route_name(allocation.choice.route),
         "' allows no copy to an image; use a plain buffer");
  }
  image.mem = create_image(allocation.workspace->context(), flags, image.layout.pixels->format(),
                           image.layout.width(), image.layout.rows);
  image.is_staged = true;
  image.choice.placement = ZCOPY_STAGED;
  image.choice.reason = concat(why,
                               ", so the image is a copy on the device, which only a run has; "
                               "bind it to a zcopy_io, or let kernels read a plain buffer");
}

}  // namespace

cl_mem add_sub_buffer(Locked& state, Range range) {
  const Allocation& allocation = state.allocation();
  if (range.empty() || allocation.mem == nullptr || !state->is_open()) return nullptr;
  if (range.offset % allocation.workspace->sub_buffer_alignment() != 0) return nullptr;
  try {
    return state->sub_buffers.add(range, [&] { return create_sub_buffer(allocation, range); });
  } catch (const Error& error) {
    // Early versions of Arm's import have no sub-buffers.
    const bool has_none = error.opencl_code() == CL_INVALID_OPERATION &&
                          allocation.choice.route == ZCOPY_ROUTE_ARM_IMPORT;
    if (!has_none) throw;
    return range.offset == 0 ? allocation.mem : nullptr;
  }
}

void remove_sub_buffer(Locked& state, Range range, const Queue& queue) {
  logging_failure("releasing a sub-buffer", [&] { state->sub_buffers.remove(range, queue); });
}

std::shared_ptr<ImageView> add_image(Locked& state, const Layout& layout, zcopy_access access,
                                     const Queue& queue) {
  const Allocation& allocation = state.allocation();
  if (allocation.lacks_cl_mem()) {
    fail(ZCOPY_ERROR_UNSUPPORTED, "the route '", zcopy_route_name(allocation.choice.route),
         "' has no cl_mem to make an image of; use another route");
  }
  if (!state->is_open())
    fail(ZCOPY_ERROR_RELEASED, "the parent has been released; keep it for its views");

  auto image = std::make_shared<ImageView>();
  image->layout = layout;
  image->choice = allocation.choice;
  state->images.emplace(image.get(), image);
  try {
    const std::string obstacle = try_to_share(state, *image, mem_flags(access));
    if (!obstacle.empty()) make_staged(state, *image, mem_flags(access), obstacle);
  } catch (...) {
    remove_image(state, *image, queue);
    throw;
  }
  return image;
}

void remove_image(Locked& state, ImageView& image, const Queue& queue) {
  // The storage's release has taken the image, and may keep it until its work has ended.
  if (!state->is_open()) return;
  image.is_released = true;
  if (image.open_runs > 0) return;
  image.mem = {};
  remove_sub_buffer(state, image.sub_buffer, queue);
  state->images.erase(&image);
}

}  // namespace zcopy::core
