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
// boards.
class Camera {
 public:
  Camera(std::string path, unsigned buffers)
      : path_(std::move(path)), device_(open(path_.c_str(), O_RDWR | O_CLOEXEC)) {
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
    buffers_ = request.count;
  }

  unsigned buffer_count() const { return buffers_; }
  zcopy_pixel_format pixels() const { return pixels_; }

  // The layout's descriptors last as long as `exported`.
  zcopy::FrameLayout layout_of(unsigned index, std::vector<Descriptor>& exported) const {
    const v4l2_pix_format_mplane& many = format_.fmt.pix_mp;
    zcopy::FrameLayout layout(pixels_, format_.fmt.pix.width, format_.fmt.pix.height);
    for (unsigned plane = 0; plane < (is_multiplanar() ? many.num_planes : 1U); ++plane) {
      v4l2_exportbuffer buffer{};
      buffer.type = format_.type;
      buffer.index = index;
      buffer.plane = plane;
      buffer.flags = O_RDWR | O_CLOEXEC;
      call(VIDIOC_EXPBUF, buffer, "cannot export its buffers");
      layout.planes[plane].fd = exported.emplace_back(buffer.fd).get();
      layout.planes[plane].pitch =
          is_multiplanar() ? many.plane_fmt[plane].bytesperline : format_.fmt.pix.bytesperline;
    }
    return layout;
  }

  void start() {
    for (unsigned index = 0; index < buffers_; ++index) requeue(index);
    call(VIDIOC_STREAMON, format_.type, "cannot start");
  }
  void requeue(unsigned index) { exchange(VIDIOC_QBUF, index); }
  // Blocks until a buffer has been filled.
  unsigned dequeue() { return exchange(VIDIOC_DQBUF, 0); }

 private:
  bool is_multiplanar() const { return format_.type == V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE; }

  // The two interfaces' structs both start with the width, the height and the format.
  void choose_format() {
    call(VIDIOC_G_FMT, format_, "does not capture video");
    for (const auto& [code, pixels] : {std::pair(V4L2_PIX_FMT_NV12M, ZCOPY_PIXELS_NV12),
                                       {V4L2_PIX_FMT_NV12, ZCOPY_PIXELS_NV12},
                                       {V4L2_PIX_FMT_YUV420, ZCOPY_PIXELS_I420},
                                       {V4L2_PIX_FMT_GREY, ZCOPY_PIXELS_GREY},
                                       {V4L2_PIX_FMT_YUYV, ZCOPY_PIXELS_YUYV}}) {
      v4l2_format wanted{};
      wanted.type = format_.type;
      wanted.fmt.pix.width = format_.fmt.pix.width;
      wanted.fmt.pix.height = format_.fmt.pix.height;
      wanted.fmt.pix.pixelformat = code;
      if (ioctl(device_.get(), VIDIOC_S_FMT, &wanted) != 0 && errno != EINVAL)
        refuse("cannot be set up");
      if (ioctl(device_.get(), VIDIOC_G_FMT, &format_) != 0 || format_.fmt.pix.pixelformat != code)
        continue;
      pixels_ = pixels;
      return;
    }
    throw std::runtime_error("'" + path_ +
                             "' has none of NV12, I420, grey and YUYV; name another camera");
  }

  unsigned exchange(unsigned long request, unsigned index) {
    std::array<v4l2_plane, VIDEO_MAX_PLANES> planes{};
    v4l2_buffer buffer{};
    buffer.type = format_.type;
    buffer.memory = V4L2_MEMORY_MMAP;
    buffer.index = index;
    if (is_multiplanar()) {
      buffer.m.planes = planes.data();
      buffer.length = format_.fmt.pix_mp.num_planes;
    }
    call(request, buffer, "has stopped");
    return buffer.index;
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

  std::string path_;
  Descriptor device_;
  v4l2_format format_{V4L2_BUF_TYPE_VIDEO_CAPTURE, {}};
  zcopy_pixel_format pixels_ = ZCOPY_PIXELS_OTHER;
  unsigned buffers_ = 0;
};
