#include "bench/rig.hpp"

#include "common/text.hpp"

namespace zcopy::bench {
namespace {

// All values are small whole numbers, so every device gives exactly the host's results.
constexpr const char* kSource = R"(
kernel void add_one(global const float* in, global float* out) {
  const size_t i = get_global_id(0);
  float value = in[i];
  // For whole numbers this changes nothing, but the compiler cannot know that.
  for (int n = 0; n < EXTRA_WORK; ++n) value = (value + 0.5f) - 0.5f;
  out[i] = value + 1;
}

kernel void stencil(global const float* in, global float* out) {
  const int x = get_global_id(0), y = get_global_id(1);
  const int width = get_global_size(0), height = get_global_size(1);
  float sum = 0;
#pragma unroll
  for (int dy = -2; dy <= 2; ++dy) {
    const int row = clamp(y + dy, 0, height - 1) * width;
#pragma unroll
    for (int dx = -2; dx <= 2; ++dx) sum += in[row + clamp(x + dx, 0, width - 1)];
  }
  out[y * width + x] = sum;
}

kernel void transpose(global const float* in, global float* out) {
  const size_t x = get_global_id(0), y = get_global_id(1);
  out[x * get_global_size(1) + y] = in[y * get_global_size(0) + x];
}

kernel void gather(global const float* in, global float* out, global const uint* indices) {
  out[get_global_id(0)] = in[indices[get_global_id(0)]];
}

kernel void clear_bins(global uint* out) { out[get_global_id(0)] = 0; }

// Each work-group counts a stretch of the input in local memory, and then adds its counts.
kernel void histogram(global const float* in, global uint* out, uint count, uint stretch) {
  local uint bins[256];
  const uint first = get_local_id(0), step = get_local_size(0);
  for (uint bin = first; bin < 256; bin += step) bins[bin] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint start = get_group_id(0) * stretch, end = min(start + stretch, count);
  for (uint i = start + first; i < end; i += step) atomic_inc(&bins[(uint)in[i] & 255]);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint bin = first; bin < 256; bin += step) atomic_add(&out[bin], bins[bin]);
}

// 3 by 3, with zeros around the edge, and as many channels out as in.
kernel void convolution(global const float* in, global float* out, global const float* weights) {
  const int x = get_global_id(0), y = get_global_id(1), to = get_global_id(2);
  const int width = get_global_size(0), height = get_global_size(1);
  const int channels = get_global_size(2);
  float sum = 0;
  for (int from = 0; from < channels; ++from) {
    global const float* plane = in + from * height * width;
    global const float* filter = weights + (to * channels + from) * 9;
#pragma unroll
    for (int dy = -1; dy <= 1; ++dy) {
#pragma unroll
      for (int dx = -1; dx <= 1; ++dx) {
        if (y + dy >= 0 && y + dy < height && x + dx >= 0 && x + dx < width)
          sum += plane[(y + dy) * width + x + dx] * filter[(dy + 1) * 3 + dx + 1];
      }
    }
  }
  out[(to * height + y) * width + x] = sum;
}

// The input, of `rows` by `side`, times square weights, in tiles of local memory.
kernel void product(global const float* in, global float* out, global const float* weights,
                    int rows, int side) {
  local float left[TILE][TILE], right[TILE][TILE];
  const int x = get_global_id(0), y = get_global_id(1);
  const int lx = get_local_id(0), ly = get_local_id(1);
  float sum = 0;
  for (int first = 0; first < side; first += TILE) {
    left[ly][lx] = y < rows && first + lx < side ? in[y * side + first + lx] : 0;
    right[ly][lx] = x < side && first + ly < side ? weights[(first + ly) * side + x] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int k = 0; k < TILE; ++k) sum += left[ly][k] * right[k][lx];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (y < rows && x < side) out[y * side + x] = sum;
})";

Workspace make_workspace(const std::string& device) {
  WorkspaceOptions options;
  options.device = device.c_str();
  options.kernel_alignment = sizeof(float);
  return Workspace(options);
}

size_t tile_for(const Workspace& workspace) {
  const size_t most = cl::Device(workspace.device(), true).getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>();
  size_t tile = 16;
  while (tile * tile > most) tile /= 2;
  return tile;
}

}  // namespace

Rig::Rig(const std::string& device, int extra_work)
    : workspace(make_workspace(device)),
      context(tools::context_of(workspace)),
      queue(tools::queue_of(workspace)),
      tile(tile_for(workspace)),
      program(tools::build_program(workspace, kSource,
                                   tools::text("-DEXTRA_WORK=", extra_work, " -DTILE=", tile))),
      kernel(program, "add_one") {}

}  // namespace zcopy::bench
