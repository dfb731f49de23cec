// A runtime's whole memory back end: two model instances on two threads share weights that are
// mapped from a file, and each has its own queue, an arena for its intermediates, and a ring of
// frames.
#include <filesystem>
#include <fstream>
#include <future>
#include <random>

#include "frame_ring.hpp"

namespace {

constexpr size_t kFrames = 12;
constexpr size_t kTensorBytes = FrameRing::kMaxPixels;
constexpr size_t kHeaderBytes = 32;

// Tensors in a file may lie at any offset, so the kernel takes a handle and an offset for them.
constexpr const char* kLayer = R"(
  kernel void layer(global const uchar* in, global const uchar* weights, ulong offset, global uchar* out) {
    out[get_global_id(0)] = in[get_global_id(0)] + weights[offset + get_global_id(0)];
  })";

cl_uchar weight(size_t layer, size_t i) { return static_cast<cl_uchar>(layer * 40 + i % 11); }

zcopy::Buffer load_weights(const zcopy::Workspace& workspace) {
  const auto path = std::filesystem::temp_directory_path() /
                    ("zcopy-weights-" + std::to_string(std::random_device()()));
  std::vector<char> file(kHeaderBytes + 2 * kTensorBytes);
  for (size_t i = 0; i < 2 * kTensorBytes; ++i) {
    file[kHeaderBytes + i] = static_cast<char>(weight(i / kTensorBytes, i % kTensorBytes));
  }
  std::ofstream(path, std::ios::binary)
      .write(file.data(), static_cast<std::streamsize>(file.size()));
  zcopy::Buffer weights = zcopy::Buffer::open_file(workspace, path.string().c_str());
  std::filesystem::remove(path);
  return weights;
}

bool serve(const zcopy::Workspace& shared, const zcopy::Buffer& weights) {
  cl_command_queue queue = clCreateCommandQueue(shared.context(), shared.device(), 0, nullptr);
  const auto workspace = zcopy::Workspace::adopt(queue);
  clReleaseCommandQueue(queue);

  const Kernel layer(workspace, kLayer);
  const auto apply = [&](size_t index, size_t used, cl_mem in, cl_mem out) {
    const auto [mem, offset] =
        weights.view(kHeaderBytes + index * kTensorBytes, kTensorBytes).mem_offset();
    layer(workspace.queue(), used, in, mem, cl_ulong{offset}, out);
  };
  const auto arena = zcopy::Buffer::allocate(workspace, 4096 + kTensorBytes, ZCOPY_READ_WRITE,
                                             zcopy::BufferOptions(ZCOPY_USE_INTERMEDIATE));
  const zcopy::Buffer hidden = arena.view(4096, kTensorBytes);
  const auto result = zcopy::Buffer::allocate(workspace, kTensorBytes, ZCOPY_OVERWRITE);
  FrameRing ring;
  zcopy::Io io(workspace);
  const std::vector<zcopy::Buffer> frames = ring.wrap_slots(workspace, io);
  ring.start(kFrames);

  bool right = true;
  for (size_t frame = 0; frame < kFrames; ++frame) {
    ring.wait_for_frame();
    const size_t used = FrameRing::pixels(frame);
    io.set_input("frame", frames[frame % FrameRing::kSlots], used);
    io.set_output("result", result, used);
    io.run([&](auto& run) {
      apply(0, used, run["frame"], hidden.mem());
      apply(1, used, hidden.mem(), run["result"]);
    });
    ring.recycle_frame();

    const auto values = result.read<cl_uchar>(0, used);
    for (size_t i = 0; i < used; ++i) {
      right = right && values[i] == static_cast<cl_uchar>(FrameRing::pixel(frame, i) +
                                                          weight(0, i) + weight(1, i));
    }
  }
  return right;
}

}  // namespace

bool sample() {
  const zcopy::Workspace workspace;
  const zcopy::Buffer weights = load_weights(workspace);
  auto other = std::async(std::launch::async, [&] { return serve(workspace, weights); });
  const bool right = serve(workspace, weights);
  std::cout << workspace.device_name() << ": weights " << zcopy_placement_name(weights.placement())
            << " by " << zcopy_route_name(weights.route()) << '\n';
  return other.get() && right;
}
