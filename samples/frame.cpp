// An NV12 frame with padded rows, cropped, and read by a kernel where it is.
#include "sample.hpp"

bool sample() {
  const zcopy::Workspace workspace;
  const Kernel corner(workspace, R"(
    kernel void corner(global const uchar* y, int y_offset, int y_pitch,
                       global const uchar* uv, int uv_offset, int uv_pitch, global uchar* out) {
      out[0] = y[y_offset + y_pitch];
      out[1] = uv[uv_offset + 1];
    })");
  zcopy::HostVector<uint8_t> memory(768 * 480 * 3 / 2);
  zcopy::HostVector<uint8_t> result(2);

  zcopy::FrameLayout layout(ZCOPY_PIXELS_NV12, 640, 480);
  layout.planes[0].ptr = memory.data();
  layout.planes[0].pitch = 768;
  layout.crop_x = 80;
  layout.crop_width = 480;
  const zcopy::Frame frame(workspace, layout);

  zcopy::Io io(workspace);
  io.set_input("frame", frame);
  io.set_output("result", result);
  memory[768 + 80] = 7;
  memory[768 * 480 + 81] = 9;
  io.run([&](auto& run) {
    frame.set_kernel_args(corner.get(), 0);
    run.set_kernel_arg("result", corner.get(), 6);
    corner(workspace.queue(), 1);
  });

  std::cout << workspace.device_name() << ": " << zcopy_placement_name(frame.placement().placement)
            << '\n';
  return result[0] == 7 && result[1] == 9;
}
