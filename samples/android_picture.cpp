// A frame of the three planes that Android gives for a camera's picture in YUV_420_888. The planes
// are made up here, in each of the layouts that phones use, since this also runs on other systems.
#include "sample.hpp"

// What AImage_getPlaneData and its kin give, or AHardwareBuffer_lockPlanes.
struct AndroidPlane {
  uint8_t* data;
  int pixel_stride;
  int row_stride;
};

static zcopy::FrameLayout layout_of(size_t width, size_t height, AndroidPlane y, AndroidPlane u,
                                    AndroidPlane v) {
  zcopy::FrameLayout layout(ZCOPY_PIXELS_I420, width, height);
  std::vector planes{y, u, v};
  if (u.pixel_stride == 2 && v.data == u.data + 1) {
    layout.format = ZCOPY_PIXELS_NV12;
    planes = {y, u};
  } else if (u.pixel_stride == 2 && u.data == v.data + 1) {
    layout.format = ZCOPY_PIXELS_NV21;
    planes = {y, v};
  } else if (u.pixel_stride != 1) {
    throw std::runtime_error("the picture's chroma is neither planar nor in pairs");
  }
  for (size_t i = 0; i < planes.size(); ++i) {
    layout.planes[i].ptr = planes[i].data;
    layout.planes[i].pitch = planes[i].row_stride;
  }
  return layout;
}

bool sample() {
  const zcopy::Workspace workspace;
  const Kernel pick(workspace, R"(
    kernel void pick(global const uchar* plane, int at, global uchar* out) { *out = plane[at]; })");
  zcopy::HostVector<uint8_t> memory(3 * 4096);
  zcopy::HostVector<uint8_t> result(1);
  const AndroidPlane y{memory.data(), 1, 64};
  uint8_t* const chroma = &memory[4096];
  bool is_right = true;
  for (const auto& [u, v] : {std::array<AndroidPlane, 2>{{{chroma, 2, 64}, {chroma + 1, 2, 64}}},
                             {{{chroma + 1, 2, 64}, {chroma, 2, 64}}},
                             {{{chroma + 4096, 1, 32}, {chroma, 1, 32}}}}) {
    // The last U of a picture of 48 by 32.
    std::fill(memory.begin(), memory.end(), 0);
    u.data[15 * u.row_stride + 23 * u.pixel_stride] = 9;

    const zcopy::Frame frame(workspace, layout_of(48, 32, y, u, v));
    const zcopy_plane plane = frame.plane(1);
    const size_t from_end = frame.format() == ZCOPY_PIXELS_NV12 ? 2 : 1;
    const size_t at = plane.offset + (plane.rows - 1) * plane.pitch + plane.row_bytes - from_end;
    zcopy::Io io(workspace);
    io.set_input("frame", frame);
    io.set_output("result", result);
    io.run([&](auto& run) { pick(workspace.queue(), 1, plane.mem, cl_int(at), run["result"]); });
    std::cout << workspace.device_name() << ": " << zcopy_pixel_format_name(frame.format()) << '\n';
    is_right = is_right && result[0] == 9;
  }
  return is_right;
}
