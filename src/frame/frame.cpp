#include "frame/frame.hpp"

#include "buffer/open.hpp"
#include "buffer/refusals.hpp"
#include "buffer/requests.hpp"
#include "buffer/views.hpp"
#include "memory/image_formats.hpp"
#include "storage/ordering.hpp"

namespace zcopy::core {
namespace {

// The addresses or offsets that the source has, as far as they are known.
Range extent_of(const zcopy_plane_layout& source, const Buffer* buffer) {
  if (buffer != nullptr) return {0, buffer->size()};
  if (source.ptr != nullptr) return host_addresses(source.ptr, source.bytes);
  return {0, static_cast<size_t>(
                 std::min<uint64_t>(Descriptor::duplicate(source.fd).size(), SIZE_MAX))};
}

// The part of the memory that `first` names which its planes need. Throws if they do not fit.
Range needed_part(const zcopy_plane_layout& named, const Buffer* given,
                  std::span<const PlaneGeometry> geometry, size_t first) {
  const Range extent = extent_of(named, given);
  const bool is_known = named.ptr == nullptr || named.bytes > 0;
  Range needed;
  for (size_t i = 0; i < geometry.size(); ++i) {
    if (geometry[i].source != first) continue;
    const Layout& whole = geometry[i].whole;
    if (is_known && !extent.contains(whole.span())) {
      const char* kind = named.ptr != nullptr ? "memory" : "descriptor";
      if (given != nullptr) kind = "buffer";
      fail(ZCOPY_ERROR_OUT_OF_RANGE, "plane ", i, " needs bytes ",
           static_cast<ptrdiff_t>(whole.offset - extent.offset), " to ",
           whole.span().end() - extent.offset, ", and its ", kind, " has only ", extent.bytes,
           "; check the frame's size, and the plane's offset and pitch");
    }
    // A driver works in place more often if it gets the last row's padding too.
    needed = needed.hull(extent.contains(whole.padded_span()) ? whole.padded_span() : whole.span());
  }
  return needed;
}

// Makes a request for a plane's memory one for only those rows of it.
Request only_rows(Request request, const Layouts& crops) {
  if (request.policy.kernel_alignment == 0) request.policy.kernel_alignment = 1;
  size_t crop_bytes = 0;
  for (const Layout& crop : crops) crop_bytes += crop.bytes();
  if (crop_bytes < request.bytes) request.layouts = crops;
  return request;
}

}  // namespace

Frame::Frame(const std::shared_ptr<Workspace>& workspace, const zcopy_frame_layout& layout,
             const Given& given, zcopy_access access, const zcopy_buffer_options& options)
    : format_(layout.format), access_(access), has_images_(layout.as_images != 0) {
  const std::vector<PlaneGeometry> geometry = geometry_of(layout);
  planes_.resize(geometry.size());
  for (size_t i = 0; i < geometry.size(); ++i) {
    if (geometry[i].source == i) add_source(workspace, layout, geometry, i, given[i], options);
  }
  if (has_images_) add_images(layout, geometry);
  if (options.require_in_place != 0 && choice().placement != ZCOPY_IN_PLACE &&
      choice().placement != ZCOPY_DEVICE_ONLY) {
    fail(ZCOPY_ERROR_NOT_IN_PLACE,
         "require_in_place is set, but the bytes would be copied: ", choice().reason);
  }
  if (options.release_callback == nullptr) return;
  release_callback_ = std::make_shared<Finally>();
  for (const Source& source : sources_) {
    if (source.is_own) source.memory->set_release_callback([kept = release_callback_] {});
  }
  release_callback_->action = callback_of(options);
}

void Frame::add_source(const std::shared_ptr<Workspace>& workspace,
                       const zcopy_frame_layout& layout, std::span<const PlaneGeometry> geometry,
                       size_t first, Buffer::Ptr given, const zcopy_buffer_options& options) {
  const zcopy_plane_layout& named = layout.planes[first];
  const Range needed = needed_part(named, given.get(), geometry, first);
  // A pointer is wrapped from the first byte that is needed, and a descriptor from its start.
  const size_t origin = named.ptr != nullptr ? needed.offset : 0;
  Layouts crops;
  for (size_t i = 0; i < geometry.size(); ++i) {
    if (geometry[i].source != first) continue;
    crops.push_back(geometry[i].crop.at(geometry[i].crop.offset - origin));
    planes_[i] = {sources_.size(), crops.back()};
  }

  const bool is_own = given == nullptr;
  Source& source = sources_.emplace_back(Source{std::move(given), is_own, nullptr});
  if (!is_own) {
    require_access(*source.memory, reads(access_), writes(access_));
    if (source.memory->workspace().context() != workspace->context()) {
      fail(ZCOPY_ERROR_WRONG_OWNER, "the buffer of plane ", first,
           " belongs to another OpenCL context; make it in this workspace");
    }
  } else if (named.ptr != nullptr) {
    const Request request =
        wrap_request(*workspace, pointer_to(origin), needed.bytes, access_, options);
    source.memory = open_buffer(workspace, only_rows(request, crops));
  } else {
    const zcopy_external_memory external{sizeof external, ZCOPY_EXTERNAL_DMA_BUF, named.fd,
                                         nullptr,         needed.end(),           layout.uncached};
    const Request request = import_request(*workspace, external, access_, options);
    source.memory = open_buffer(workspace, only_rows(request, crops));
  }
  source.crop = make_crop(source.memory, crops);
  if (!has_images_) parts_.push_back(source.crop);
}

void Frame::add_images(const zcopy_frame_layout& layout, std::span<const PlaneGeometry> geometry) {
  for (size_t i = 0; i < planes_.size(); ++i) {
    if (geometry[i].format.image_channel_order == 0) {
      fail(ZCOPY_ERROR_UNSUPPORTED, "OpenCL has no image format for the pixel format '",
           name_of_pixels(layout.format), "'; clear as_images, or ask the producer for RGBA");
    }
    Layout plane = planes_[i].layout;
    const Buffer::Ptr& memory = sources_[planes_[i].source].memory;
    const zcopy_image_layout wanted{
        sizeof wanted, geometry[i].format, plane.row_bytes / geometry[i].element_bytes,
        plane.rows,    plane.pitch,        0};
    const Workspace& workspace = memory->workspace();
    plane.pixels = checked_image(workspace.context(), workspace.device(), wanted, access_).pixels;
    parts_.push_back(make_image_view(memory, plane, access_));
  }
}

zcopy_plane Frame::plane(size_t index) const {
  if (index >= planes_.size()) {
    fail(ZCOPY_ERROR_OUT_OF_RANGE, "the frame has no plane ", index, "; it has ", planes_.size(),
         ", counted from 0");
  }
  const Plane& plane = planes_[index];
  const Buffer& memory = *sources_[plane.source].memory;
  require_attached(*sources_[plane.source].crop);
  memory.storage().expose();
  const auto pitch = static_cast<ptrdiff_t>(plane.layout.pitch);
  return {0,
          has_images_ ? parts_[index]->mem() : memory.allocation().mem,
          has_images_ ? 0 : memory.offset() + plane.layout.top_row().offset,
          plane.layout.bottom_up ? -pitch : pitch,
          plane.layout.row_bytes,
          plane.layout.rows};
}

void Frame::set_kernel_arguments(cl_kernel kernel, cl_uint first) const {
  cl_uint next_argument = first;
  const auto set = [&](size_t bytes, const void* value) {
    const cl_uint index = next_argument++;
    const cl_int code = clSetKernelArg(kernel, index, bytes, value);
    if (code == CL_SUCCESS) return;
    throw Error(ZCOPY_ERROR_OPENCL,
                concat("the kernel refused argument ", index, " (", opencl_error_name(code),
                       "); for each of the ", planes_.size(),
                       " planes it needs a global pointer, an int offset and an int pitch"),
                code);
  };
  for (size_t i = 0; i < planes_.size(); ++i) {
    const zcopy_plane facts = plane(i);
    if (has_images_) {
      parts_[i]->set_kernel_argument(kernel, next_argument);
      ++next_argument;
      continue;
    }
    const Buffer& memory = *sources_[planes_[i].source].memory;
    if (memory.offset() + planes_[i].layout.span().end() > INT32_MAX) {
      fail(ZCOPY_ERROR_TOO_LARGE, "plane ", i,
           " ends more than 2 GiB into its memory, which an int cannot say; use zcopy_frame_plane");
    }
    if (facts.mem != nullptr) {
      set(sizeof(cl_mem), &facts.mem);
    } else {
      set_pointer_argument(memory.storage(), kernel, next_argument, 0);
      ++next_argument;
    }
    for (const cl_int value : {static_cast<cl_int>(facts.offset), static_cast<cl_int>(facts.pitch)})
      set(sizeof value, &value);
  }
}

const Choice& Frame::choice() const {
  const auto copied = std::ranges::find_if(
      parts_, [](const Buffer::Ptr& part) { return part->choice().placement != ZCOPY_IN_PLACE; });
  return (copied != parts_.end() ? *copied : parts_.front())->choice();
}

std::span<const Buffer::Ptr> Frame::parts_for(zcopy_access direction) const {
  if ((reads(direction) && !reads(access_)) || (writes(direction) && !writes(access_))) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "a frame with device access '", zcopy_access_name(access_),
         "' cannot be an ", writes(direction) && !writes(access_) ? "output" : "input",
         "; make it with ZCOPY_READ_WRITE");
  }
  return parts_;
}

void Frame::map(zcopy_access access, void** planes) {
  // The gaps must keep their bytes.
  const auto access_to = [&](const Buffer& crop) {
    return access == ZCOPY_OVERWRITE && crop.has_gaps() ? ZCOPY_WRITE : access;
  };
  for (const Source& source : sources_) {
    const Buffer& crop = *source.crop;
    require_attached(crop);
    require_mappable(crop, &crop, crop.view().range, access_to(crop));
  }
  std::array<std::byte*, ZCOPY_MOST_PLANES> mapped{};
  size_t count = 0;
  try {
    for (; count < sources_.size(); ++count) {
      Buffer& crop = *sources_[count].crop;
      mapped[count] =
          static_cast<std::byte*>(crop.map({0, crop.size()}, access_to(crop), {}, nullptr));
    }
  } catch (...) {
    for (const Source& source : std::span(sources_).first(count))
      logging_failure("undoing a frame's map", [&] { source.crop->unmap({}, nullptr); });
    throw;
  }
  for (size_t i = 0; i < planes_.size(); ++i) {
    const Plane& plane = planes_[i];
    const Source& source = sources_[plane.source];
    planes[i] = mapped[plane.source] +
                (source.memory->offset() + plane.layout.top_row().offset - source.crop->offset());
  }
}

void Frame::unmap() {
  FirstFailure failure;
  for (const Source& source : sources_) failure.attempt([&] { source.crop->unmap({}, nullptr); });
  failure.rethrow();
}

void Frame::release() {
  FirstFailure failure;
  for (const Source& source : sources_) {
    // The memory goes before its views, so that it sees their maps and their run.
    if (source.is_own) failure.attempt([&] { source.memory->release(); });
    failure.attempt([&] { source.crop->release(); });
  }
  for (const Buffer::Ptr& part : parts_) failure.attempt([&] { part->release(); });
  for (const Source& source : sources_) {
    if (!source.is_own)
      failure.attempt([&] {
        await_work(source.crop->storage(), *source.crop->view().root, release_callback_);
      });
  }
  release_callback_.reset();
  failure.rethrow();
}

}  // namespace zcopy::core
