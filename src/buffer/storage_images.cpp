// The images of a Storage's bytes.
#include "buffer/storage.hpp"

namespace zcopy::core {

// Returns why that is not possible, or "".
std::string Storage::share_image(ImageView& image, cl_mem_flags flags, size_t room) {
  std::string obstacle =
      image.obstacle(workspace_->device(), room, request_.host != nullptr ? request_.host : host_);
  if (!obstacle.empty()) return obstacle;
  cl_mem buffer = mem_;
  if (image.offset > 0) {
    const Range range{image.offset, image.layout.row_pitch * image.layout.height};
    buffer = add_view(range);
    if (buffer == nullptr) {
      return concat("there can be no sub-buffer at offset ", image.offset,
                    ", which must be a multiple of ", workspace_->sub_buffer_alignment());
    }
    image.sub_buffer = range;
  }
  try {
    image.share(workspace_->context(), flags, buffer);
  } catch (const Error& error) {
    return concat("the driver would not share the bytes (", error.what(), ")");
  }
  return "";
}

void Storage::add_image(const std::shared_ptr<ImageView>& image, zcopy_access access, size_t room) {
  if (uses_pointers()) {
    fail(ZCOPY_ERROR_UNSUPPORTED, "the route '", zcopy_route_name(choice_.route),
         "' has no cl_mem to make an image of; use another route");
  }
  image->why_staged = share_image(*image, mem_flags(access), room);
  const Lock lock(mutex_);
  if (!memory_) fail(ZCOPY_ERROR_RELEASED, "the parent has been released; keep it for its views");
  images_.push_back(image);
  if (!image->is_staged()) return;
  if (request_.policy.require_in_place) {
    fail(ZCOPY_ERROR_NOT_IN_PLACE,
         "require_in_place is set, but the image would be a copy: ", image->why_staged);
  }
  if (!memory_->traits.takes_commands) {
    fail(ZCOPY_ERROR_UNSUPPORTED, image->why_staged, ", and the route '",
         zcopy_route_name(choice_.route), "' allows no copy to an image; use a plain buffer");
  }
  const HostImage& layout = image->layout;
  image->mem = create_image(workspace_->context(), mem_flags(access), layout.format, layout.width,
                            layout.height);
}

void Storage::remove_image(const Holder& holder, ImageView& image) {
  const Lock lock(mutex_);
  image.is_dropped = true;
  collect_images(*holder.home);
}

void Storage::collect_images(const Queue& queue) {
  std::erase_if(images_, [&](const auto& image) {
    if (!image->is_dropped || image->runs > 0) return false;
    image->mem = {};
    ignoring_failure([&] { sub_buffers_.remove(image->sub_buffer, queue); });
    return true;
  });
}

// A run that joins another comes after that one's copy.
void Storage::lend_images(const Loan& loan) {
  FirstFailure failure;
  for (const auto& [image, direction] : loan.images) {
    if (image->runs++ > 0 || !reads(direction)) continue;
    failure.attempt([&, view = image] { view->copy_from(*loan.queue, mem_); });
    loan.queue->counters().bytes_copied += image->layout.row_bytes() * image->layout.height;
  }
  failure.rethrow();
}

void Storage::take_back_images(const Loan& loan) {
  FirstFailure failure;
  for (const auto& [image, direction] : loan.images) {
    --image->runs;
    if (!writes(direction) || loan.outputs.empty()) continue;
    failure.attempt([&, view = image] { view->copy_to(*loan.queue, mem_); });
    loan.queue->counters().bytes_copied += image->layout.row_bytes() * image->layout.height;
  }
  if (!loan.images.empty()) collect_images(*loan.queue);
  failure.rethrow();
}

}  // namespace zcopy::core
