#include "growth_cases.hpp"

#include <array>
#include <string>

namespace zcopy::bench {
namespace {

constexpr size_t kBlock = 512;

void pool_across_streams(const Workspace& workspace, size_t count) {
  const Pool pool(workspace);
  const std::array<Stream, 2> streams{Stream(workspace), Stream(workspace)};
  for (const Stream& stream : streams) {
    std::vector<Buffer> blocks(count);
    for (Buffer& block : blocks) block = pool.allocate(stream, kBlock);
  }
  streams[1].wait();
}

void names_in_one_io(const Workspace& workspace, size_t count) {
  HostVector<char> arena(count * kBlock);
  Io io(workspace);
  for (size_t i = 0; i < count; ++i) {
    const std::string name = "tensor " + std::to_string(i);
    io.set_input(name.c_str(), &arena[i * kBlock], kBlock);
    io.placement(name.c_str());
  }
}

void streams(const Workspace& workspace, size_t count) {
  std::vector<Stream> all;
  all.reserve(count);
  for (size_t i = 0; i < count; ++i) all.emplace_back(workspace);
}

void views_of_a_growing_prefix(const Workspace& workspace, size_t count) {
  const Buffer cache = Buffer::allocate(workspace, (count + 1) * 4);
  for (size_t i = 1; i <= count; ++i) cache.view(0, 4 * i).mem();
}

void hold_maps(const Buffer& arena, size_t count) {
  std::vector<Buffer> views;
  std::vector<HostView<char>> maps;
  // At odd offsets views have no sub-buffers, so the driver's share is that of the maps alone.
  for (size_t i = 0; i < count; ++i)
    maps.push_back(views.emplace_back(arena.view(4 * i + 1, 2)).overwrite<char>());
}

void maps_of_a_bound_buffer(const Workspace& workspace, size_t count) {
  const Buffer arena = Buffer::allocate(workspace, count * 4);
  Io(workspace).set_input("x", arena);
  hold_maps(arena, count);
}

void maps_through_the_driver(const Workspace& workspace, size_t count) {
  const Buffer arena = Buffer::allocate(workspace, count * 4);
  hold_maps(arena, count);
  clFinish(workspace.queue());
}

// Binds an image of each page of a buffer to one io, and runs it. Half of them are outputs.
void run_image_views(const Workspace& workspace, size_t count, size_t offset_in_page) {
  constexpr size_t kPage = 4096;
  constexpr size_t kPitch = 1024;
  const zcopy_image_layout layout{sizeof layout, {CL_RGBA, CL_UNSIGNED_INT8}, 4, 2, kPitch, 0};
  const Buffer atlas = Buffer::allocate(workspace, count * kPage);
  std::vector<Buffer> images;
  Io io(workspace);
  for (size_t i = 0; i < count; ++i) {
    const std::string name = "image " + std::to_string(i);
    images.push_back(atlas.view_image(i * kPage + offset_in_page, layout));
    if (i % 2 == 0) {
      io.set_input(name.c_str(), images.back());
    } else {
      io.set_output(name.c_str(), images.back());
    }
  }
  io.begin().end();
}

// They share the buffer's bytes if the device can do that.
void aligned_image_views(const Workspace& workspace, size_t count) {
  run_image_views(workspace, count, 0);
}

void staged_image_views(const Workspace& workspace, size_t count) {
  run_image_views(workspace, count, 3);
}

template <class Input>
void run_ios_together(const Workspace& workspace, size_t count, const Input& input) {
  std::vector<Io> ios;
  ios.reserve(count);
  for (size_t i = 0; i < count; ++i) ios.emplace_back(workspace).set_input("x", input);
  std::vector<Run> runs;
  runs.reserve(count);
  for (Io& io : ios) runs.push_back(io.begin());
  for (Run& run : runs) run.end();
}

void ios_of_one_pointer(const Workspace& workspace, size_t count) {
  run_ios_together(workspace, count, HostVector<char>(kBlock));
}

void ios_of_one_buffer(const Workspace& workspace, size_t count) {
  run_ios_together(workspace, count, Buffer::allocate(workspace, kBlock));
}

}  // namespace

std::vector<GrowthCase> growth_cases() {
  return {{"pool_across_streams", pool_across_streams},
          {"names_in_one_io", names_in_one_io},
          {"streams", streams},
          {"views_of_a_growing_prefix", views_of_a_growing_prefix},
          {"aligned_image_views", aligned_image_views},
          {"staged_image_views", staged_image_views},
          {"ios_of_one_pointer", ios_of_one_pointer},
          {"ios_of_one_buffer", ios_of_one_buffer},
          {"maps_of_a_bound_buffer", maps_of_a_bound_buffer},
          {"maps_through_the_driver", maps_through_the_driver}};
}

}  // namespace zcopy::bench
