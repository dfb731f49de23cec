// A ring of four frames of changing size, filled by another thread. Each frame is wrapped once,
// and only the bytes in use move.
#include "frame_ring.hpp"

bool sample() {
  constexpr size_t kFrames = 40;
  const zcopy::Workspace workspace;
  const Kernel invert(workspace, R"(
    kernel void invert(global const uchar* in, global uchar* out) {
      out[get_global_id(0)] = 255 - in[get_global_id(0)];
    })");
  FrameRing ring;
  zcopy::HostVector<cl_uchar> result(FrameRing::kMaxPixels);
  const auto output = zcopy::Buffer::wrap(workspace, result, ZCOPY_OVERWRITE);
  zcopy::Io io(workspace);
  const std::vector<zcopy::Buffer> frames = ring.wrap_slots(workspace, io);
  ring.start(kFrames);

  bool right = true;
  for (size_t frame = 0; frame < kFrames; ++frame) {
    ring.wait_for_frame();
    const size_t used = FrameRing::pixels(frame);
    io.set_input("frame", frames[frame % FrameRing::kSlots], used);
    io.set_output("result", output, used);
    io.run([&](auto& run) { invert(workspace.queue(), used, run["frame"], run["result"]); });
    ring.recycle_frame();

    for (size_t i = 0; i < used; ++i)
      right = right && result[i] == 255 - FrameRing::pixel(frame, i);
  }
  std::cout << workspace.device_name() << ": " << kFrames << " frames, "
            << zcopy_placement_name(output.placement()) << '\n';
  return right;
}
