// Prints the brightness of a camera's frames. Each of the driver's buffers is imported once, and
// goes back to the camera when its kernel has ended.
#include "brightness.hpp"
#include "v4l2_camera.hpp"

static void watch(const char* path) {
  constexpr size_t kFrames = 30;
  const zcopy::Workspace workspace;
  Camera camera(workspace, path, 5);
  // The camera keeps one buffer to fill.
  const size_t slots = std::clamp(camera.buffer_count(), 2U, 4U) - 1;
  Brightness brightness(workspace, slots);

  std::vector<unsigned> in_flight(slots);
  zcopy::Ring ring(workspace, slots, [&](zcopy::Slot& slot, const zcopy::Error* error) {
    camera.requeue(in_flight[slot.index()]);
    if (error != nullptr) throw *error;
    std::cout << "frame " << slot.step() << ": " << brightness.mean(slot) << '\n';
  });
  camera.start();
  for (size_t count = 0; count < kFrames; ++count) {
    unsigned& index = in_flight[ring.take().index()];
    index = camera.dequeue();
    brightness.submit(ring, camera.frame(index));
  }
  ring.wait();
  const zcopy::Frame& frame = camera.frame(in_flight[0]);
  const zcopy::Placement placement = frame.placement();
  std::cout << workspace.device_name() << ": " << zcopy_pixel_format_name(frame.format()) << ", "
            << zcopy_placement_name(placement.placement) << ": " << placement.reason << '\n';
}

int main(int argc, char** argv) {
  try {
    watch(argc > 1 ? argv[1] : "/dev/video0");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
