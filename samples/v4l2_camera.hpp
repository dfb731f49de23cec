// The plain V4L2 that the camera sample needs: a stream whose buffers are exported as dma-bufs.
#pragma once

#include <fcntl.h>
#include <linux/videodev2.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <system_error>
#include <zcopy/zcopy.hpp>

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }

 private:
  int fd_;
};

// It serves both of V4L2's interfaces: the single-planar one, and the multi-planar one of most
// boards. It keeps the camera's present size, and its format too if that is one of kFormats.
class Camera {
 public:
  Camera(const zcopy::Workspace& workspace, std::string path, unsigned buffers)
      : workspace_(workspace),
        path_(std::move(path)),
        device_(open(path_.c_str(), O_RDWR | O_CLOEXEC)) {
    if (device_.get() < 0) refuse("cannot be opened");
    v4l2_capability abilities{};
    call(VIDIOC_QUERYCAP, abilities, "is not a camera");
    if ((abilities.device_caps & V4L2_CAP_VIDEO_CAPTURE_MPLANE) != 0)
      format_.type = V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE;
    choose_format();
    v4l2_requestbuffers request{};
    request.count = buffers;
    request.type = format_.type;
    request.memory = V4L2_MEMORY_MMAP;
    call(VIDIOC_REQBUFS, request, "has no buffers to give");
    imports_.resize(request.count);
  }

  unsigned buffer_count() const { return imports_.size(); }

  void start() {
    for (unsigned index = 0; index < buffer_count(); ++index) requeue(index);
    call(VIDIOC_STREAMON, format_.type, "cannot start");
  }
  void requeue(unsigned index) { exchange(VIDIOC_QBUF, index); }

  // Blocks until a buffer has been filled, and gives its index. Damaged ones go straight back.
  unsigned dequeue() {
    Filled filled = exchange(VIDIOC_DQBUF, 0);
    while (filled.is_damaged) {
      requeue(filled.index);
      filled = exchange(VIDIOC_DQBUF, 0);
    }
    // Importing is slow, so a buffer keeps its frame while its pixels start at the same place.
    Import& known = imports_[filled.index];
    if (known.offsets != filled.offsets) {
      known = {};  // The old import goes before the same memory is imported again.
      known = {filled.offsets, import(filled)};
    }
    return filled.index;
  }
  // Of a buffer that dequeue() has given.
  const zcopy::Frame& frame(unsigned index) const { return imports_[index].frame; }

 private:
  struct Filled {
    unsigned index;
    bool is_damaged;
    std::vector<size_t> offsets;  // Of the pixels in each dma-buf. A header may come before them.
  };
  struct Import {
    std::vector<size_t> offsets;
    zcopy::Frame frame;
  };
  struct Format {
    uint32_t code;
    zcopy_pixel_format pixels;
  };

  // The best first. A code with an M has a dma-buf for each plane.
  static constexpr std::array<Format, 6> kFormats{{{V4L2_PIX_FMT_NV12M, ZCOPY_PIXELS_NV12},
                                                   {V4L2_PIX_FMT_NV12, ZCOPY_PIXELS_NV12},
                                                   {V4L2_PIX_FMT_YUV420M, ZCOPY_PIXELS_I420},
                                                   {V4L2_PIX_FMT_YUV420, ZCOPY_PIXELS_I420},
                                                   {V4L2_PIX_FMT_YUYV, ZCOPY_PIXELS_YUYV},
                                                   {V4L2_PIX_FMT_GREY, ZCOPY_PIXELS_GREY}}};

  bool is_multiplanar() const { return format_.type == V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE; }

  // Null if the present format will not do. Both interfaces' structs start with the width, the
  // height, the format and the field. A single field is a picture, but two in a row are none.
  const Format* usable_format() const {
    if (V4L2_FIELD_IS_SEQUENTIAL(format_.fmt.pix.field)) return nullptr;
    for (const Format& format : kFormats) {
      if (format.code == format_.fmt.pix.pixelformat) return &format;
    }
    return nullptr;
  }

  void choose_format() {
    call(VIDIOC_G_FMT, format_, "does not capture video");
    for (const Format& format : kFormats) {
      if (usable_format() != nullptr) return;
      v4l2_format wanted{};
      wanted.type = format_.type;
      wanted.fmt.pix.width = format_.fmt.pix.width;
      wanted.fmt.pix.height = format_.fmt.pix.height;
      wanted.fmt.pix.pixelformat = format.code;
      wanted.fmt.pix.field = V4L2_FIELD_NONE;
      // Most drivers answer a format that they lack with another, and some with EINVAL.
      if (ioctl(device_.get(), VIDIOC_S_FMT, &wanted) != 0 && errno != EINVAL)
        refuse("cannot be set up");
      call(VIDIOC_G_FMT, format_, "does not capture video");
    }
    if (usable_format() != nullptr) return;
    throw std::runtime_error(
        "'" + path_ +
        "' has none of NV12, I420, YUYV and grey with its rows in order; name another camera");
  }

  zcopy::Frame import(const Filled& filled) const {
    zcopy::FrameLayout layout(usable_format()->pixels, format_.fmt.pix.width,
                              format_.fmt.pix.height);
    // A driver may fill only a part of the buffer.
    v4l2_selection part{format_.type, V4L2_SEL_TGT_COMPOSE, 0, {}, {}};
    if (ioctl(device_.get(), VIDIOC_G_SELECTION, &part) == 0) {
      layout.crop_x = part.r.left;
      layout.crop_y = part.r.top;
      layout.crop_width = part.r.width;
      layout.crop_height = part.r.height;
    }
    std::vector<Descriptor> exported;
    for (unsigned plane = 0; plane < filled.offsets.size(); ++plane) {
      v4l2_exportbuffer buffer{format_.type, filled.index, plane, O_RDWR | O_CLOEXEC, 0, {}};
      call(VIDIOC_EXPBUF, buffer, "cannot export its buffers");
      layout.planes[plane].fd = exported.emplace_back(buffer.fd).get();
      layout.planes[plane].offset = filled.offsets[plane];
      layout.planes[plane].pitch = is_multiplanar()
                                       ? format_.fmt.pix_mp.plane_fmt[plane].bytesperline
                                       : format_.fmt.pix.bytesperline;
    }
    zcopy::Frame frame(workspace_, layout);
    // Once it has been bound, it is the camera's between runs.
    zcopy::Io(workspace_).set_input("frame", frame);
    return frame;
  }

  Filled exchange(unsigned long request, unsigned index) {
    std::vector<v4l2_plane> planes(is_multiplanar() ? format_.fmt.pix_mp.num_planes : 1);
    v4l2_buffer buffer{};
    buffer.type = format_.type;
    buffer.memory = V4L2_MEMORY_MMAP;
    buffer.index = index;
    if (is_multiplanar()) {
      buffer.m.planes = planes.data();
      buffer.length = planes.size();
    }
    call(request, buffer, "has stopped");
    Filled filled{buffer.index, (buffer.flags & V4L2_BUF_FLAG_ERROR) != 0, {}};
    for (const v4l2_plane& plane : planes) filled.offsets.push_back(plane.data_offset);
    return filled;
  }

  template <class Argument>
  void call(unsigned long request, Argument& argument, const char* problem) const {
    while (ioctl(device_.get(), request, &argument) != 0) {
      if (errno != EINTR) refuse(problem);
    }
  }
  [[noreturn]] void refuse(const char* problem) const {
    throw std::runtime_error("'" + path_ + "' " + problem + " (" +
                             std::generic_category().message(errno) +
                             "); name a camera that is free, such as /dev/video0");
  }

  const zcopy::Workspace& workspace_;
  std::string path_;
  Descriptor device_;
  v4l2_format format_{V4L2_BUF_TYPE_VIDEO_CAPTURE, {}};
  std::vector<Import> imports_;
};
