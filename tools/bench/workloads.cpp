#include "bench/workloads.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <random>

namespace zcopy::bench {
namespace {

using In = std::span<const float>;
using Out = std::span<float>;

struct Shape {
  size_t width;
  size_t height;
};

// As square as a width that is a power of two allows.
Shape shape_of(size_t count) {
  size_t width = 1;
  while (count % (2 * width) == 0 && 4 * width * width <= count) width *= 2;
  return {width, count / width};
}

size_t rounded_up(size_t count, size_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

std::vector<float> small_weights(size_t count) {
  std::mt19937 random(1);
  std::vector<float> weights(count);
  for (float& weight : weights) weight = static_cast<float>(random() % 5) - 2;
  return weights;
}

template <class T>
cl::Buffer on_device(const Rig& rig, std::vector<T> values) {
  return {rig.context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, values.size() * sizeof(T),
          values.data()};
}

// The launch of a kernel whose parameters are the input, the output and then `rest`.
template <class... Rest>
auto launcher(const Rig& rig, const char* name, const cl::NDRange& global, const cl::NDRange& local,
              const Rest&... rest) {
  cl::Kernel kernel(rig.program, name);
  [[maybe_unused]] cl_uint index = 2;
  (kernel.setArg(index++, rest), ...);
  return [&rig, kernel, global, local, kept = std::tuple(rest...)](cl_mem in, cl_mem out) mutable {
    static_cast<void>(kept);  // A kernel does not keep its buffers alive.
    kernel.setArg(0, sizeof(cl_mem), &in);
    kernel.setArg(1, sizeof(cl_mem), &out);
    rig.queue.enqueueNDRangeKernel(kernel, cl::NullRange, global, local);
  };
}

Workload pointwise(const Rig& rig, size_t count) {
  return {rig, count, count, [&rig, count](cl_mem in, cl_mem out) { rig.add_one(in, out, count); },
          [](In in, Out out) {
            for (size_t i = 0; i < in.size(); ++i) out[i] = in[i] + 1;
          }};
}

Workload stencil(const Rig& rig, size_t count) {
  const Shape shape = shape_of(count);
  const auto on_host = [shape](In in, Out out) {
    // `at` is two more than the position, so that it is never negative.
    const auto clamped = [](size_t at, size_t size) {
      return std::clamp<size_t>(at, 2, size + 1) - 2;
    };
    for (size_t i = 0; i < out.size(); ++i) {
      for (size_t tap = 0; tap < 25; ++tap) {
        const size_t y = clamped(i / shape.width + tap / 5, shape.height);
        out[i] += in[y * shape.width + clamped(i % shape.width + tap % 5, shape.width)];
      }
    }
  };
  return {rig, count, count, launcher(rig, "stencil", {shape.width, shape.height}, {}), on_host};
}

Workload transpose(const Rig& rig, size_t count) {
  const Shape shape = shape_of(count);
  const auto on_host = [shape](In in, Out out) {
    for (size_t i = 0; i < in.size(); ++i)
      out[i % shape.width * shape.height + i / shape.width] = in[i];
  };
  return {rig, count, count, launcher(rig, "transpose", {shape.width, shape.height}, {}), on_host};
}

Workload gather(const Rig& rig, size_t count) {
  std::vector<cl_uint> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::shuffle(indices, std::mt19937(1));
  const auto on_host = [indices](In in, Out out) {
    for (size_t i = 0; i < out.size(); ++i) out[i] = in[indices[i]];
  };
  return {rig, count, count, launcher(rig, "gather", {count}, {}, on_device(rig, indices)),
          on_host};
}

Workload histogram(const Rig& rig, size_t count) {
  constexpr size_t kBins = 256;
  constexpr cl_uint kStretch = 4096;
  const size_t group = rig.tile * rig.tile;
  auto count_bins = launcher(rig, "histogram", {rounded_up(count, kStretch) / kStretch * group},
                             {group}, static_cast<cl_uint>(count), kStretch);
  const auto launch = [&rig, count_bins, clear = cl::Kernel(rig.program, "clear_bins")](
                          cl_mem in, cl_mem out) mutable {
    tools::launch(rig.queue(), clear, kBins, out);
    count_bins(in, out);
  };
  // The output holds the bits of unsigned counts.
  const auto on_host = [](In in, Out out) {
    std::array<cl_uint, kBins> bins{};
    for (const float value : in) ++bins[static_cast<size_t>(value) % kBins];
    for (size_t bin = 0; bin < kBins; ++bin) out[bin] = std::bit_cast<float>(bins[bin]);
  };
  return {rig, count, kBins, launch, on_host};
}

// Adds one plane, shifted by a tap of a 3 by 3 filter and weighted, to another.
void add_tap(Shape shape, In from, Out to, size_t tap, float weight) {
  const size_t dy = tap / 3;
  const size_t dx = tap % 3;
  for (size_t y = dy == 0 ? 1 : 0; y + dy <= shape.height && y < shape.height; ++y) {
    for (size_t x = dx == 0 ? 1 : 0; x < std::min(shape.width, shape.width + 1 - dx); ++x)
      to[y * shape.width + x] += weight * from[(y + dy - 1) * shape.width + x + dx - 1];
  }
}

Workload convolution(const Rig& rig, size_t count) {
  const size_t channels = std::gcd(count, size_t{64});
  const size_t pixels = count / channels;
  const Shape shape = shape_of(pixels);
  const std::vector<float> weights = small_weights(channels * channels * 9);
  const auto on_host = [=](In in, Out out) {
    for (size_t i = 0; i < weights.size(); ++i) {
      add_tap(shape, in.subspan(i / 9 % channels * pixels), out.subspan(i / 9 / channels * pixels),
              i % 9, weights[i]);
    }
  };
  return {rig, count, count,
          launcher(rig, "convolution", {shape.width, shape.height, channels}, {},
                   on_device(rig, weights)),
          on_host};
}

Workload product(const Rig& rig, size_t count) {
  const size_t side = shape_of(count).width;
  const size_t rows = count / side;
  const std::vector<float> weights = small_weights(side * side);
  const auto on_host = [=](In in, Out out) {
    for (size_t i = 0; i < in.size(); ++i) {
      const In weight_row = In(weights).subspan(i % side * side);
      const Out out_row = out.subspan(i - i % side);
      const float value = in[i];
      for (size_t x = 0; x < side; ++x) out_row[x] += value * weight_row[x];
    }
  };
  return {rig, count, count,
          launcher(rig, "product", {rounded_up(side, rig.tile), rounded_up(rows, rig.tile)},
                   {rig.tile, rig.tile}, on_device(rig, weights), static_cast<cl_int>(rows),
                   static_cast<cl_int>(side)),
          on_host};
}

}  // namespace

std::span<const Kernel> kernels() {
  constexpr size_t kMiB = 1 << 20;
  static constexpr std::array kAll{
      Kernel{"pointwise", SIZE_MAX, pointwise},  Kernel{"stencil", 32 * kMiB, stencil},
      Kernel{"transpose", 32 * kMiB, transpose}, Kernel{"gather", 32 * kMiB, gather},
      Kernel{"histogram", 32 * kMiB, histogram}, Kernel{"convolution", 4 * kMiB, convolution},
      Kernel{"product", 4 * kMiB, product}};
  return kAll;
}

}  // namespace zcopy::bench
