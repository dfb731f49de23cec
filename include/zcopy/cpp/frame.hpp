// zcopy/frame.h for C++.
#ifndef ZCOPY_CPP_FRAME_HPP
#define ZCOPY_CPP_FRAME_HPP

#include <array>
#include <zcopy/cpp/buffer.hpp>

namespace zcopy {

// The C layout, already initialised.
struct FrameLayout : zcopy_frame_layout {
  FrameLayout() : zcopy_frame_layout ZCOPY_FRAME_LAYOUT_INIT {}
  FrameLayout(zcopy_pixel_format pixels, size_t pixels_across, size_t pixels_down) : FrameLayout() {
    format = pixels;
    width = pixels_across;
    height = pixels_down;
  }
};

// An open map of a frame, which it must not outlive. The destructor unmaps; call unmap() instead to
// hear of a failure.
class FrameMap {
 public:
  FrameMap(zcopy_frame* frame, zcopy_access host_access) {
    for (size_t i = 0; i < zcopy_frame_plane_count(frame); ++i) {
      zcopy_plane plane = ZCOPY_PLANE_INIT;
      check(zcopy_frame_plane(frame, i, &plane));
      pitches_[i] = plane.pitch;
    }
    check(zcopy_frame_map(frame, host_access, planes_.data()));
    frame_.reset(frame);
  }

  // Rows count from the top of the crop.
  uint8_t* row(size_t plane, size_t index) const noexcept {
    return static_cast<uint8_t*>(planes_[plane]) + static_cast<ptrdiff_t>(index) * pitches_[plane];
  }

  void unmap() {
    if (frame_) check(zcopy_frame_unmap(frame_.get()));
    static_cast<void>(frame_.release());
  }

 private:
  struct Unmap {
    void operator()(zcopy_frame* frame) const noexcept { detail::ignore(zcopy_frame_unmap(frame)); }
  };

  std::array<void*, ZCOPY_MOST_PLANES> planes_{};
  std::array<ptrdiff_t, ZCOPY_MOST_PLANES> pitches_{};
  std::unique_ptr<zcopy_frame, Unmap> frame_;
};

// The destructor releases; call release() instead to hear of a failed write-back.
class Frame : public detail::Owner<zcopy_frame, zcopy_frame_release> {
 public:
  Frame() = default;
  explicit Frame(zcopy_frame* owned) noexcept : Owner(owned) {}
  Frame(const Workspace& workspace, const zcopy_frame_layout& layout,
        zcopy_access device_access = ZCOPY_READ,
        const zcopy_buffer_options& options = BufferOptions())
      : Owner(detail::result_of<zcopy_frame*>(zcopy_frame_create, workspace.get(), &layout,
                                              device_access, &options)) {}

  zcopy_pixel_format format() const noexcept { return zcopy_frame_format(get()); }
  size_t plane_count() const noexcept { return zcopy_frame_plane_count(get()); }
  zcopy_plane plane(size_t index) const {
    zcopy_plane facts = ZCOPY_PLANE_INIT;
    check(zcopy_frame_plane(get(), index, &facts));
    return facts;
  }
  void set_kernel_args(cl_kernel kernel, cl_uint first_index) const {
    check(zcopy_frame_set_kernel_args(get(), kernel, first_index));
  }
  Placement placement() const {
    zcopy_placement placement{};
    const char* reason = nullptr;
    check(zcopy_frame_placement(get(), &placement, &reason));
    return {placement, reason};
  }
  [[nodiscard]] FrameMap map(zcopy_access host_access) const { return {get(), host_access}; }

  void release() { check(zcopy_frame_release(detach())); }
};

}  // namespace zcopy

#endif
