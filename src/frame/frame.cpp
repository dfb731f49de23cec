#include "frame/frame.hpp"

#include "buffer/requests.hpp"
#include "memory/image_memory.hpp"

namespace zcopy::core {
namespace {

Range hull(Range a, Range b) {
  if (a.empty()) return b;
  const size_t first = std::min(a.offset, b.offset);
  return {first, std::max(a.end(), b.end()) - first};
}

// The addresses or offsets that the source has, as far as they are known.
Range extent_of(const zcopy_plane_layout& source, const Buffer* buffer) {
  if (buffer != nullptr) return {0, buffer->size()};
  if (source.ptr != nullptr) return host_addresses(source.ptr, source.bytes);
  return {0, static_cast<size_t>(
                 std::min<uint64_t>(Descriptor::duplicate(source.fd).size(), SIZE_MAX))};
}

}  // namespace

Frame::Frame(const std::shared_ptr<Workspace>& workspace, const zcopy_frame_layout& layout,
             const Given& given, zcopy_access access, const zcopy_buffer_options& options)
    : format_(layout.format), access_(access), has_images_(layout.as_images != 0) {
  const std::vector<PlaneGeometry> geometry = geometry_of(layout);
  planes_.resize(geometry.size());
  for (size_t i = 0; i < geometry.size(); ++i) {
    if (geometry[i].source == i) add_holding(workspace, layout, geometry, i, given[i], options);
  }
  if (has_images_) add_images(layout, geometry);
  if (options.require_in_place != 0 && choice().placement != ZCOPY_IN_PLACE &&
      choice().placement != ZCOPY_DEVICE_ONLY) {
    fail(ZCOPY_ERROR_NOT_IN_PLACE,
         "require_in_place is set, but the bytes would be copied: ", choice().reason);
  }
  if (options.release_callback == nullptr) return;
  farewell_ = std::make_shared<Farewell>();
  for (const Holding& holding : holdings_) {
    if (holding.is_own) holding.memory->set_release_callback([kept = farewell_] {});
  }
  farewell_->callback = callback_of(options);
}

void Frame::add_holding(const std::shared_ptr<Workspace>& workspace,
                        const zcopy_frame_layout& layout, std::span<const PlaneGeometry> geometry,
                        size_t source, Buffer::Ptr given, const zcopy_buffer_options& options) {
  const zcopy_plane_layout& named = layout.planes[source];
  const Range extent = extent_of(named, given.get());
  const bool is_known = named.ptr == nullptr || named.bytes > 0;
  Range needed;
  for (size_t i = 0; i < geometry.size(); ++i) {
    if (geometry[i].source != source) continue;
    const Rows& whole = geometry[i].whole;
    if (is_known && !extent.contains(whole.span())) {
      fail(ZCOPY_ERROR_OUT_OF_RANGE, "plane ", i, " needs bytes ",
           static_cast<ptrdiff_t>(whole.offset - extent.offset), " to ",
           whole.span().end() - extent.offset, ", and its ",
           given                  ? "buffer"
           : named.ptr != nullptr ? "memory"
                                  : "descriptor",
           " has only ", extent.bytes,
           "; check the frame's size, and the plane's offset and pitch");
    }
    // A driver works in place more often if it gets the last row's padding too.
    const Range padded{whole.offset, whole.count * whole.pitch};
    needed = hull(needed, extent.contains(padded) ? padded : whole.span());
  }

  const size_t origin = named.ptr != nullptr ? needed.offset : 0;
  std::vector<Rows> crops;
  Range span;
  size_t crop_bytes = 0;
  for (size_t i = 0; i < geometry.size(); ++i) {
    if (geometry[i].source != source) continue;
    const Rows& rows = crops.emplace_back(geometry[i].crop.at(geometry[i].crop.offset - origin));
    planes_[i] = {holdings_.size(), rows, geometry[i].bottom_up};
    span = hull(span, rows.span());
    crop_bytes += rows.bytes * rows.count;
  }

  Holding& holding = holdings_.emplace_back(Holding{std::move(given), false, nullptr});
  if (holding.memory) {
    holding.memory->require_access(reads(access_), writes(access_));
    if (holding.memory->workspace().context() != workspace->context()) {
      fail(ZCOPY_ERROR_WRONG_OWNER, "the buffer of plane ", source,
           " belongs to another OpenCL context; make it in this workspace");
    }
  } else {
    const zcopy_external_memory external{sizeof external, ZCOPY_EXTERNAL_DMA_BUF, named.fd,
                                         nullptr,         needed.end(),           layout.uncached};
    Request request = named.ptr != nullptr ? wrap_request(*workspace, pointer_to(origin),
                                                          needed.bytes, access_, options)
                                           : import_request(*workspace, external, access_, options);
    if (request.policy.kernel_alignment == 0) request.policy.kernel_alignment = 1;
    if (writes(access_) && crop_bytes < request.bytes) request.written_rows = crops;
    holding.memory = Buffer::open(workspace, request, {});
    holding.is_own = true;
  }
  holding.span =
      Buffer::span(holding.memory, span, crop_bytes < span.bytes ? crops : std::vector<Rows>());
  if (!has_images_) parts_.push_back(holding.span);
}

void Frame::add_images(const zcopy_frame_layout& layout, std::span<const PlaneGeometry> geometry) {
  for (size_t i = 0; i < planes_.size(); ++i) {
    if (geometry[i].format.image_channel_order == 0) {
      fail(ZCOPY_ERROR_UNSUPPORTED, "OpenCL has no image format for the pixel format '",
           name_of_pixels(layout.format), "'; clear as_images, or ask the producer for RGBA");
    }
    const Rows& rows = planes_[i].rows;
    const Buffer::Ptr& memory = holdings_[planes_[i].holding].memory;
    const zcopy_image_layout image{
        sizeof image, geometry[i].format, rows.bytes / geometry[i].element_bytes,
        rows.count,   rows.pitch,         0};
    const Workspace& workspace = memory->workspace();
    parts_.push_back(
        Buffer::view_image(memory, rows.offset,
                           checked_layout(workspace.context(), workspace.device(), image, access_),
                           access_, planes_[i].bottom_up));
  }
}

zcopy_plane Frame::plane(size_t index) const {
  if (index >= planes_.size()) {
    fail(ZCOPY_ERROR_OUT_OF_RANGE, "the frame has no plane ", index, "; it has ", planes_.size(),
         ", counted from 0");
  }
  const Plane& plane = planes_[index];
  const Buffer& memory = *holdings_[plane.holding].memory;
  holdings_[plane.holding].span->require_attached();
  memory.storage().expose();
  const auto pitch = static_cast<ptrdiff_t>(plane.rows.pitch);
  return {0,
          has_images_ ? parts_[index]->mem() : memory.storage().mem(),
          has_images_ ? 0 : memory.offset() + plane.top(),
          plane.bottom_up ? -pitch : pitch,
          plane.rows.bytes,
          plane.rows.count};
}

void Frame::set_kernel_arguments(cl_kernel kernel, cl_uint first) const {
  const auto set = [&](size_t bytes, const void* value) {
    const cl_int code = clSetKernelArg(kernel, first++, bytes, value);
    if (code == CL_SUCCESS) return;
    throw Error(ZCOPY_ERROR_OPENCL,
                concat("the kernel refused argument ", first - 1, " (", opencl_error_name(code),
                       "); for each of the ", planes_.size(),
                       " planes it needs a global pointer, an int offset and an int pitch"),
                code);
  };
  for (size_t i = 0; i < planes_.size(); ++i) {
    const zcopy_plane facts = plane(i);
    if (has_images_) {
      parts_[i]->set_kernel_argument(kernel, first++);
      continue;
    }
    const Buffer& memory = *holdings_[planes_[i].holding].memory;
    if (memory.offset() + planes_[i].rows.span().end() > INT32_MAX) {
      fail(ZCOPY_ERROR_TOO_LARGE, "plane ", i,
           " ends more than 2 GiB into its memory, which an int cannot say; use zcopy_frame_plane");
    }
    facts.mem != nullptr ? set(sizeof(cl_mem), &facts.mem)
                         : memory.storage().set_pointer_argument(kernel, first++, 0);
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
  const auto access_to = [&](const Buffer& span) {
    return access == ZCOPY_OVERWRITE && span.has_gaps() ? ZCOPY_WRITE : access;
  };
  for (const Holding& holding : holdings_) {
    const Buffer& span = *holding.span;
    span.require_attached();
    span.check_map(&span, {span.offset(), span.size()}, access_to(span));
  }
  std::array<std::byte*, ZCOPY_MOST_PLANES> mapped{};
  size_t count = 0;
  try {
    for (; count < holdings_.size(); ++count) {
      Buffer& span = *holdings_[count].span;
      mapped[count] =
          static_cast<std::byte*>(span.map({0, span.size()}, access_to(span), {}, nullptr));
    }
  } catch (...) {
    while (count-- > 0) ignoring_failure([&] { holdings_[count].span->unmap({}, nullptr); });
    throw;
  }
  for (const Plane& plane : planes_) {
    const Holding& holding = holdings_[plane.holding];
    *planes++ =
        mapped[plane.holding] + (holding.memory->offset() + plane.top() - holding.span->offset());
  }
}

void Frame::unmap() {
  FirstFailure failure;
  for (const Holding& holding : holdings_)
    failure.attempt([&] { holding.span->unmap({}, nullptr); });
  failure.rethrow();
}

void Frame::release() {
  FirstFailure failure;
  for (const Holding& holding : holdings_) {
    // The memory goes before its views, so that it sees their maps and their run.
    if (holding.is_own) failure.attempt([&] { holding.memory->release(); });
    failure.attempt([&] { holding.span->release(); });
  }
  for (const Buffer::Ptr& part : parts_) failure.attempt([&] { part->release(); });
  for (const Holding& holding : holdings_) {
    if (!holding.is_own) failure.attempt([&] { holding.span->await_work(farewell_); });
  }
  farewell_.reset();
  failure.rethrow();
}

}  // namespace zcopy::core
