// The samples' camera on each layout that vivid can produce, against what read() gives.
#include <sys/syscall.h>

#include <cstdarg>
#include <set>

#include "support/routes.hpp"
#include "v4l2_camera.hpp"

namespace zcopy::test::v4l2_test {
namespace {

constexpr std::array kPaths{"/dev/video0", "/dev/video1"};  // The second is multi-planar.
constexpr int kWebcam = 0, kSVideo = 1, kHdmi = 2;
constexpr uint32_t kWidth = 88, kHeight = 48;
// vivid's own controls.
constexpr uint32_t kPattern = 0xf0f000, kText = 0xf0f001, kInjectError = 0xf0f042;
constexpr int kBars = 0, kSquares = 4, kNoText = 2;

bool nv16_passes_for_nv12 = false;

// Sets a camera up, as v4l2-ctl would.
class Device {
 public:
  explicit Device(bool is_multiplanar)
      : path(kPaths[is_multiplanar ? 1 : 0]),
        type_(is_multiplanar ? V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE : V4L2_BUF_TYPE_VIDEO_CAPTURE) {}

  template <class Argument>
  Argument call(unsigned long request, Argument argument) const {
    const Descriptor device(open(path, O_RDWR));
    EXPECT_EQ(ioctl(device.get(), request, &argument), 0) << "request " << _IOC_NR(request);
    return argument;
  }
  void control(uint32_t id, int value) const { call(VIDIOC_S_CTRL, v4l2_control{id, value}); }

  std::vector<uint32_t> codes() const {
    const Descriptor device(open(path, O_RDWR));
    std::vector<uint32_t> all;
    v4l2_fmtdesc next{};
    for (next.type = type_; ioctl(device.get(), VIDIOC_ENUM_FMT, &next) == 0; ++next.index)
      all.push_back(next.pixelformat);
    return all;
  }

  v4l2_pix_format format() const { return call(VIDIOC_G_FMT, v4l2_format{type_, {}}).fmt.pix; }

  void set(uint32_t code, uint32_t field, uint32_t pitch = 0, uint32_t height = kHeight) const {
    v4l2_format wanted{type_, {}};
    wanted.fmt.pix.width = kWidth;
    wanted.fmt.pix.height = height;
    wanted.fmt.pix.pixelformat = code;
    wanted.fmt.pix.field = field;
    if (type_ == V4L2_BUF_TYPE_VIDEO_CAPTURE) {
      wanted.fmt.pix.bytesperline = pitch;
    } else {
      for (auto& plane : wanted.fmt.pix_mp.plane_fmt) plane.bytesperline = pitch;
    }
    call(VIDIOC_S_FMT, wanted);
    compose({0, 0, format().width, format().height});
  }
  void compose(v4l2_rect part) const {
    call(VIDIOC_S_SELECTION, v4l2_selection{type_, V4L2_SEL_TGT_COMPOSE, 0, part, {}});
  }

  Bytes read_picture() const {
    Bytes bytes(format().sizeimage);
    const Descriptor device(open(path, O_RDWR));
    EXPECT_EQ(read(device.get(), bytes.data(), bytes.size()), bytes.size());
    return bytes;
  }

  const char* path;

 private:
  uint32_t type_;
};

class V4l2 : public ::testing::WithParamInterface<bool>, public OnQueue {
 protected:
  V4l2() { choose(kSVideo, kSquares); }
  ~V4l2() override { choose(kWebcam, kBars); }

  void choose(int input, int picture) const {
    for (const Device* each : {&device, &plain}) {
      each->call(VIDIOC_S_INPUT, input);
      // With PAL, the first row has a signal that changes.
      if (input == kSVideo) each->call(VIDIOC_S_STD, v4l2_std_id{V4L2_STD_NTSC_M});
      each->control(kPattern, picture);
      each->control(kText, kNoText);
    }
  }

  static Bytes packed(const Frame& frame) {
    const FrameMap map = frame.map(ZCOPY_READ);
    Bytes bytes;
    for (size_t i = 0; i < frame.plane_count(); ++i) {
      for (size_t row = 0; row < frame.plane(i).rows; ++row)
        bytes.insert(bytes.end(), map.row(i, row), map.row(i, row) + frame.plane(i).row_bytes);
    }
    return bytes;
  }

  // The sample's picture must be the single-planar camera's at that size, with no padding.
  void expect_right_picture() const {
    Bytes seen;
    zcopy_pixel_format pixels{};
    {
      Camera camera(workspace, device.path, 2);
      camera.start();
      const Frame& frame = camera.frame(camera.dequeue());
      seen = packed(frame);
      pixels = frame.format();
    }
    const std::map<zcopy_pixel_format, uint32_t> codes{{ZCOPY_PIXELS_NV12, V4L2_PIX_FMT_NV12},
                                                       {ZCOPY_PIXELS_I420, V4L2_PIX_FMT_YUV420},
                                                       {ZCOPY_PIXELS_YUYV, V4L2_PIX_FMT_YUYV},
                                                       {ZCOPY_PIXELS_GREY, V4L2_PIX_FMT_GREY}};
    const uint32_t field = device.format().field;
    EXPECT_FALSE(V4L2_FIELD_IS_SEQUENTIAL(field));
    // read() does not give alternating fields.
    plain.set(codes.at(pixels), field == V4L2_FIELD_ALTERNATE ? uint32_t{V4L2_FIELD_TOP} : field);
    const Bytes expected = plain.read_picture();
    EXPECT_GT(std::set(expected.begin(), expected.end()).size(), 2U);
    EXPECT_EQ(seen, expected);
  }

  const Device device{GetParam()};
  const Device plain{false};
};

INSTANTIATE_TEST_SUITE_P(MultiPlanar, V4l2, ::testing::Bool());

TEST_P(V4l2, EveryFormatWithPaddedRows) {
  ASSERT_GT(device.codes().size(), 50U);
  for (const uint32_t code : device.codes()) {
    SCOPED_TRACE(std::string(reinterpret_cast<const char*>(&code), 4));
    device.set(code, V4L2_FIELD_INTERLACED, 4 * kWidth + 40);
    expect_right_picture();
  }
}

// vivid has a header only in formats that the sample does not take. The luma of this one is as in
// NV12.
TEST_P(V4l2, HeaderBeforeThePixels) {
  if (!GetParam()) GTEST_SKIP() << "only the multi-planar interface has offsets";
  device.set(V4L2_PIX_FMT_NV16M, V4L2_FIELD_INTERLACED);
  nv16_passes_for_nv12 = true;
  Camera camera(workspace, device.path, 2);
  nv16_passes_for_nv12 = false;
  ASSERT_EQ(device.format().pixelformat, V4L2_PIX_FMT_NV16M);
  camera.start();
  Bytes seen = packed(camera.frame(camera.dequeue()));
  plain.set(V4L2_PIX_FMT_NV12, V4L2_FIELD_INTERLACED);
  Bytes expected = plain.read_picture();
  for (Bytes* picture : {&seen, &expected}) picture->resize(size_t{kWidth} * kHeight);
  EXPECT_EQ(seen, expected);
}

TEST_P(V4l2, EveryOrderOfFields) {
  for (uint32_t field = V4L2_FIELD_TOP; field <= V4L2_FIELD_INTERLACED_BT; ++field) {
    SCOPED_TRACE(field);
    // Which of two alternating fields comes first is chance, and bars are the same in both.
    choose(kSVideo, field == V4L2_FIELD_ALTERNATE ? kBars : kSquares);
    device.set(V4L2_PIX_FMT_NV12, field);
    ASSERT_EQ(device.format().field, field);
    expect_right_picture();
  }
}

TEST_P(V4l2, SourceWithOnlyAlternatingFields) {
  choose(kHdmi, kBars);
  v4l2_enum_dv_timings mode{};
  for (uint32_t i = 0;
       !HasFailure() && (mode.timings.bt.interlaced == 0 || mode.timings.bt.height != 1080); ++i)
    mode = device.call(VIDIOC_ENUM_DV_TIMINGS, v4l2_enum_dv_timings{i, 0, {}, {}});
  device.call(VIDIOC_S_DV_TIMINGS, mode.timings);
  Camera camera(workspace, device.path, 2);
  ASSERT_EQ(device.format().field, V4L2_FIELD_ALTERNATE);
  camera.start();
  const Frame& frame = camera.frame(camera.dequeue());
  ASSERT_EQ(frame.plane(0).rows, 540U);
  // The bars go from light to dark, in every row.
  const FrameMap map = frame.map(ZCOPY_READ);
  EXPECT_GT(map.row(0, 0)[0], map.row(0, 0)[frame.plane(0).row_bytes - 2]);
  EXPECT_EQ(std::memcmp(map.row(0, 0), map.row(0, 539), frame.plane(0).row_bytes), 0);
}

TEST_P(V4l2, PictureThatFillsOnlyAPartOfTheBuffer) {
  device.set(V4L2_PIX_FMT_NV12, V4L2_FIELD_INTERLACED, 0, 2 * kHeight);
  device.compose({0, 8, kWidth, kHeight});
  expect_right_picture();
}

TEST_P(V4l2, DamagedBuffersGoStraightBack) {
  device.set(V4L2_PIX_FMT_NV12, V4L2_FIELD_INTERLACED);
  Camera camera(workspace, device.path, 2);
  camera.start();
  // The camera would run out of buffers if it did not get these back.
  for (int i = 0; i < 8; ++i) {
    const std::array all{camera.dequeue(), camera.dequeue()};
    device.control(kInjectError, 1);
    for (const unsigned index : all) camera.requeue(index);
    const unsigned next = camera.dequeue();
    EXPECT_EQ(next, all[1]);
    camera.requeue(next);
  }
}

}  // namespace
}  // namespace zcopy::test::v4l2_test

extern "C" int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  const auto result = static_cast<int>(syscall(SYS_ioctl, fd, request, argument));
  if (request == VIDIOC_G_FMT && zcopy::test::v4l2_test::nv16_passes_for_nv12)
    static_cast<v4l2_format*>(argument)->fmt.pix.pixelformat = V4L2_PIX_FMT_NV12M;
  return result;
}
