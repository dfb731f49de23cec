// A frame: the buffers that hold its planes, and the views of them that it binds and maps.
#pragma once

#include <array>

#include "buffer/buffer.hpp"
#include "frame/geometry.hpp"

namespace zcopy::core {

class Frame {
 public:
  using Given = std::array<Buffer::Ptr, ZCOPY_MOST_PLANES>;

  // `given` has each plane's buffer, where the layout names one.
  Frame(const std::shared_ptr<Workspace>& workspace, const zcopy_frame_layout& layout,
        const Given& given, zcopy_access access, const zcopy_buffer_options& options);
  Frame(const Frame&) = delete;

  zcopy_pixel_format format() const { return format_; }
  size_t plane_count() const { return planes_.size(); }
  zcopy_plane plane(size_t index) const;
  void set_kernel_arguments(cl_kernel kernel, cl_uint first) const;
  const Choice& choice() const;
  // What a name of that direction binds.
  std::span<const Buffer::Ptr> parts_for(zcopy_access direction) const;

  void map(zcopy_access access, void** planes);
  void unmap();
  void release();

 private:
  // One allocation, which may have several of the planes.
  struct Source {
    Buffer::Ptr memory;
    bool is_own;       // False if it is the user's buffer.
    Buffer::Ptr crop;  // A view of all the crop's rows that are in it.
  };
  struct Plane {
    size_t source;
    Layout layout;  // In the source's memory.
  };

  // `first` is the plane that names the memory.
  void add_source(const std::shared_ptr<Workspace>& workspace, const zcopy_frame_layout& layout,
                  std::span<const PlaneGeometry> geometry, size_t first, Buffer::Ptr given,
                  const zcopy_buffer_options& options);
  void add_images(const zcopy_frame_layout& layout, std::span<const PlaneGeometry> geometry);

  zcopy_pixel_format format_;
  zcopy_access access_;
  std::shared_ptr<Finally> release_callback_;  // Each source keeps it until its memory is free.
  std::vector<Source> sources_;
  std::vector<Plane> planes_;
  std::vector<Buffer::Ptr> parts_;  // Each plane's image, or else each source's crop.
  bool has_images_;
};

}  // namespace zcopy::core
