// Frames: any layout gives the right bytes, and leaves all others alone.
#include <random>

#include "support/planes.hpp"

namespace zcopy::test::frame_test {
namespace {

SUITE_ON_BOTH_QUEUES(Frames);

// For each plane: the bytes of an element, and how many pixels across and down it serves.
using Shape = std::vector<std::array<size_t, 3>>;
const std::map<zcopy_pixel_format, Shape> kShapes{
    {ZCOPY_PIXELS_GREY, {{1, 1, 1}}},
    {ZCOPY_PIXELS_NV12, {{1, 1, 1}, {2, 2, 2}}},
    {ZCOPY_PIXELS_NV21, {{1, 1, 1}, {2, 2, 2}}},
    {ZCOPY_PIXELS_I420, {{1, 1, 1}, {1, 2, 2}, {1, 2, 2}}},
    {ZCOPY_PIXELS_YUYV, {{4, 2, 1}}},
    {ZCOPY_PIXELS_P010, {{2, 1, 1}, {4, 2, 2}}},
    {ZCOPY_PIXELS_RGB, {{3, 1, 1}}},
    {ZCOPY_PIXELS_BGRA, {{4, 1, 1}}}};

enum class Source { kPointer, kPointers, kDescriptor, kBuffer };

// A frame with a crop of the given size, and all else by chance. It knows where each row is.
struct Picture {
  static constexpr size_t kBytes = 16384;

  Picture(const Workspace& workspace, std::mt19937& random, zcopy_pixel_format format, size_t width,
          size_t height, zcopy_access access, bool as_images)
      : source(static_cast<Source>(random() % 4)), expected(pattern(kBytes, random() % 200)) {
    const auto below = [&](size_t limit) { return random() % limit; };
    const bool is_plain = below(4) == 0;
    const auto slack = [&](size_t limit) { return is_plain ? 0 : below(limit); };
    FrameLayout layout(format, 0, 0);
    layout.crop_x = 2 * slack(3);
    layout.crop_y = 2 * slack(3);
    layout.width = layout.crop_x + (layout.crop_width = width) + slack(3);
    layout.height = layout.crop_y + (layout.crop_height = height) + slack(3);
    layout.as_images = as_images ? 1 : 0;
    write(expected);
    if (source == Source::kBuffer) buffer = Buffer::wrap(workspace, memory, ZCOPY_READ_WRITE);
    size_t next = slack(70);
    for (const auto& [bytes, across, down] : kShapes.at(format)) {
      const size_t count = (layout.height + down - 1) / down;
      size_t pitch = (layout.width + across - 1) / across * bytes + slack(9);
      if (below(4) == 0) pitch = 256;
      const bool bottom_up = slack(4) == 1;
      zcopy_plane_layout& plane = layout.planes[rows.size()];
      plane.offset = next + (bottom_up ? (count - 1) * pitch : 0);
      plane.pitch = (bottom_up ? -1 : 1) * static_cast<ptrdiff_t>(pitch);
      row_bytes.push_back((width + across - 1) / across * bytes);
      std::vector<size_t>& starts = rows.emplace_back();
      for (size_t y = 0; y < (height + down - 1) / down; ++y)
        starts.push_back(plane.offset + (layout.crop_y / down + y) * plane.pitch +
                         layout.crop_x / across * bytes);
      if (source == Source::kPointer) plane.ptr = memory.data();
      if (source == Source::kPointers) plane.ptr = memory.data() + std::exchange(plane.offset, 0);
      if (source == Source::kDescriptor) plane.fd = file.fd;
      plane.buffer = buffer.get();
      next += count * pitch + slack(40);
    }
    frame = Frame(workspace, layout, access);
  }

  void write(const Bytes& bytes) {
    source == Source::kDescriptor ? file.write(bytes)
                                  : void(std::ranges::copy(bytes, memory.begin()));
  }
  Bytes read() const {
    return source == Source::kDescriptor ? file.read(kBytes) : Bytes(memory.begin(), memory.end());
  }
  void expect_copy_of(const Picture& other, uint8_t added) {
    for (size_t plane = 0; plane < rows.size(); ++plane) {
      for (size_t y = 0; y < rows[plane].size(); ++y) {
        for (size_t x = 0; x < row_bytes[plane]; ++x)
          expected[rows[plane][y] + x] = other.expected[other.rows[plane][y] + x] + added;
      }
    }
  }

  Source source;
  Bytes expected;
  HostVector<uint8_t> memory = HostVector<uint8_t>(kBytes);
  MemoryFile file{Bytes(kBytes)};
  Buffer buffer;
  Frame frame;
  std::vector<std::vector<size_t>> rows;
  std::vector<size_t> row_bytes;
};

FrameLayout nv12(void* memory) {
  FrameLayout layout(ZCOPY_PIXELS_NV12, 64, 32);
  layout.planes[0].ptr = memory;
  return layout;
}

TEST_P(Frames, AnyLayoutIsReadAndWrittenInRunsAndMaps) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed + (GetParam() ? 0 : 1000));
    const auto format = std::next(kShapes.begin(), seed % 8)->first;
    const size_t width = 1 + random() % 21;
    const size_t height = 1 + random() % 9;
    Picture in(workspace, random, format, width, height, ZCOPY_READ, false);
    Picture out(workspace, random, format, width, height, ZCOPY_READ_WRITE, false);
    const auto launch = [&] {
      for (size_t i = 0; i < in.frame.plane_count(); ++i) {
        add_rows(queue(), in.frame.plane(i), out.frame.plane(i));
        queue.enqueueBarrierWithWaitList();
      }
      out.expect_copy_of(in, 1);
    };
    ASSERT_EQ(in.frame.plane_count(), in.rows.size());

    launch();
    {
      const FrameMap map = out.frame.map(ZCOPY_READ);
      for (size_t i = 0; i < out.rows.size(); ++i) {
        for (size_t y = 0; y < out.rows[i].size(); ++y) {
          const uint8_t* expected = &out.expected[out.rows[i][y]];
          ASSERT_EQ(Bytes(map.row(i, y), map.row(i, y) + out.row_bytes[i]),
                    Bytes(expected, expected + out.row_bytes[i]));
        }
      }
    }
    Io io(workspace);
    io.set_input("in", in.frame);
    io.set_output("out", out.frame);
    for (const unsigned round : {1U, 2U}) {
      in.write(in.expected = pattern(Picture::kBytes, seed + round));
      out.write(out.expected = pattern(Picture::kBytes, seed + round + 50));
      auto run = io.begin();
      launch();
      round == 1 ? run.end() : run.end_async().wait();
      ASSERT_EQ(out.read(), out.expected);
      ASSERT_EQ(in.read(), in.expected);
    }
  }
}

TEST_P(Frames, PlanesReachKernelsAsImagesOrSayWhyTheyAreCopies) {
  if (!has_images()) GTEST_SKIP() << "the device has no images";
  for (unsigned seed = 0; seed < 16; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed + (GetParam() ? 0 : 1000));
    const auto format = std::array{ZCOPY_PIXELS_I420, ZCOPY_PIXELS_YUYV}[seed % 2];
    const size_t width = 1 + random() % 21;
    const size_t height = 1 + random() % 9;
    std::optional<Picture> in;
    std::optional<Picture> out;
    if (status_of([&] {
          in.emplace(workspace, random, format, width, height, ZCOPY_READ, true);
          out.emplace(workspace, random, format, width, height, ZCOPY_WRITE, true);
        }) != ZCOPY_OK) {
      ASSERT_THAT(zcopy_last_error(), HasSubstr("'arm-import' allows no copy"));
      continue;
    }
    Io io(workspace);
    io.set_input("in", in->frame);
    io.set_output("out", out->frame);
    in->write(in->expected = pattern(Picture::kBytes, seed));
    io.run([&](auto&) {
      for (size_t i = 0; i < in->rows.size(); ++i) {
        const zcopy_plane plane = in->frame.plane(i);
        on_pixels(queue(), "copy_pixels", plane.mem, out->frame.plane(i).mem,
                  plane.row_bytes / kShapes.at(format)[i][0], plane.rows);
      }
    });
    out->expect_copy_of(*in, 0);
    ASSERT_EQ(out->read(), out->expected);
    if (in->frame.plane(0).mem == nullptr) {
      EXPECT_NE(in->frame.placement().placement, ZCOPY_IN_PLACE);
      EXPECT_THAT(in->frame.placement().reason, HasSubstr("so the image is a copy"));
    }
  }
}

TEST_P(Frames, PlanesWithNoPlaceOfTheirOwnFollowAsInV4l2) {
  HostVector<uint8_t> memory(4096);
  FrameLayout layout(ZCOPY_PIXELS_I420, 30, 10);
  layout.planes[0].ptr = memory.data();
  layout.planes[0].pitch = 32;
  const Frame frame(workspace, layout);
  EXPECT_EQ(std::pair(frame.plane(1).offset, frame.plane(1).pitch),
            (std::pair<size_t, ptrdiff_t>(320, 16)));
  EXPECT_EQ(frame.plane(2).offset, 400U);
  EXPECT_EQ(frame.format(), ZCOPY_PIXELS_I420);
  EXPECT_EQ(frame.plane(2).row_bytes, 15U);
  EXPECT_FAILS(frame.plane(3), ZCOPY_ERROR_OUT_OF_RANGE, "it has 3");
}

TEST_P(Frames, WholeAlignedFrameHasThePlacementOfItsMemory) {
  if (is_imitated_gpu()) GTEST_SKIP() << "placements differ by the kind of memory";
  HostVector<uint8_t> memory(4096);
  const Frame frame(workspace, nv12(memory.data()));
  EXPECT_EQ(frame.placement().placement, expected_placement());
}

TEST_P(Frames, TwoDescriptorsOfOneMemoryAreOneBuffer) {
  const MemoryFile file(Bytes(8192));
  const Buffer imported = Buffer::import(workspace, file.external(4096), ZCOPY_READ);
  FrameLayout layout = nv12(nullptr);
  layout.planes[0].fd = file.fd;
  layout.planes[1].fd = imported.export_memory().fd;
  layout.planes[1].offset = 2047;
#ifndef _WIN32
  EXPECT_FAILS(Frame(workspace, layout), ZCOPY_ERROR_OVERLAP, "planes 0 and 1 overlap");
  layout.planes[1].offset = 2048;
  const Frame frame(workspace, layout);
  EXPECT_EQ(frame.plane(0).mem, frame.plane(1).mem);
#endif
  EXPECT_NE(layout.planes[1].fd, file.fd);
  close_descriptor(layout.planes[1].fd);
}

TEST_P(Frames, BadLayoutsAreRefusedWithTheirCause) {
  HostVector<uint8_t> memory(8192);
  const MemoryFile small(Bytes(3071));
  const auto make = [&](const std::function<void(FrameLayout&)>& change) {
    FrameLayout layout = nv12(memory.data());
    change(layout);
    const Frame frame(workspace, layout);
  };
  EXPECT_FAILS(make([](auto& l) { l.planes[1].offset = 2000; }), ZCOPY_ERROR_OVERLAP,
               "planes 0 and 1 overlap");
  EXPECT_FAILS(make([&](auto& l) { l.planes[1].ptr = &memory[64]; }), ZCOPY_ERROR_OVERLAP,
               "planes 0 and 1 overlap");
  EXPECT_FAILS(make([&](auto& l) { l.planes[0] = {nullptr, nullptr, small.fd, 0, 0, 0, 0, 0}; }),
               ZCOPY_ERROR_OUT_OF_RANGE,
               "needs bytes 2048 to 3072, and its descriptor has only 3071");
  EXPECT_FAILS(make([](auto& l) { l.planes[0].bytes = 3000; }), ZCOPY_ERROR_OUT_OF_RANGE,
               "has only 3000");
  EXPECT_FAILS(make([](auto& l) { l.planes[0].pitch = 63; }), ZCOPY_ERROR_INVALID_ARGUMENT,
               "pitch of 63");
  EXPECT_FAILS(make([](auto& l) { l.planes[1].pitch = PTRDIFF_MIN; }), ZCOPY_ERROR_INVALID_ARGUMENT,
               "pitch");
  EXPECT_FAILS(make([](auto& l) { l.planes[0].offset = SIZE_MAX; }), ZCOPY_ERROR_OUT_OF_RANGE,
               "outside");
  EXPECT_FAILS(make([&](auto& l) { l.planes[0] = {nullptr, nullptr, small.fd, 0, 0, -64, 0, 0}; }),
               ZCOPY_ERROR_OUT_OF_RANGE, "the top row's");
  EXPECT_FAILS(make([](auto& l) { l.planes[0].ptr = nullptr; }), ZCOPY_ERROR_NULL_POINTER,
               "plane 0 needs");
  EXPECT_FAILS(make([](auto& l) { l.crop_x = 1; }), ZCOPY_ERROR_INVALID_ARGUMENT, "even numbers");
  EXPECT_FAILS(make([](auto& l) { l.crop_height = 33; }), ZCOPY_ERROR_OUT_OF_RANGE, "crop");
  EXPECT_FAILS(make([](auto& l) { l.width = 0; }), ZCOPY_ERROR_INVALID_ARGUMENT, "0 by 32");
  EXPECT_FAILS(make([](auto& l) { l.format = ZCOPY_PIXELS_OTHER; }), ZCOPY_ERROR_INVALID_ARGUMENT,
               "no pixel format");
  EXPECT_FAILS(make([](auto& l) { l.modifier = 0x0500000000000001; }), ZCOPY_ERROR_UNSUPPORTED,
               "UBWC");
  EXPECT_FAILS(make([](auto& l) { l.modifier = 0x0800000000000051; }), ZCOPY_ERROR_UNSUPPORTED,
               "AFBC");
  EXPECT_FAILS(make([](auto& l) { l.modifier = 0x0100000000000002; }), ZCOPY_ERROR_UNSUPPORTED,
               "Intel's Y tiling");
  EXPECT_FAILS(make([](auto& l) { l.format = ZCOPY_PIXELS_RGB, l.as_images = 1; }),
               ZCOPY_ERROR_UNSUPPORTED, "'RGB'");
}

TEST_P(Frames, BindAndMapAllPlanesOrNone) {
  HostVector<uint8_t> memory(4096);
  const Buffer luma = Buffer::allocate(workspace, 2048);
  const Buffer chroma = Buffer::allocate(workspace, 1024);
  FrameLayout layout = nv12(nullptr);
  layout.planes[0].buffer = luma.get();
  layout.planes[1].buffer = chroma.get();
  const Frame frame(workspace, layout);
  Io io(workspace);
  {
    const auto map = chroma.read<uint8_t>();
    EXPECT_FAILS(io.set_input("x", frame), ZCOPY_ERROR_MAPPED, "unmap");
    EXPECT_FAILS(frame.map(ZCOPY_READ_WRITE), ZCOPY_ERROR_MAPPED, "unmap");
    EXPECT_EQ(luma.ownership().owner, ZCOPY_OWNER_DEVICE);
  }
  EXPECT_FAILS(io.set_output("x", frame), ZCOPY_ERROR_INVALID_ARGUMENT, "cannot be an output");
  io.set_input("x", frame);
  io.run([&](auto&) { EXPECT_EQ(luma.ownership().open_runs + chroma.ownership().open_runs, 2U); });
  io.set_input("x", memory);
  io.run([&](auto&) { EXPECT_EQ(luma.ownership().open_runs + chroma.ownership().open_runs, 0U); });
  io.set_input("x", frame);
  io.unbind("x");
  io.run([&](auto&) { EXPECT_EQ(chroma.ownership().open_runs, 0U); });
}

TEST_P(Frames, ReleaseCallbackComesOnceAfterTheRunOfAllPlanes) {
  for (const bool of_a_buffer : {false, true}) {
    HostVector<uint8_t> luma(2048);
    HostVector<uint8_t> chroma(1024);
    Buffer buffer;
    FrameLayout layout = nv12(of_a_buffer ? nullptr : luma.data());
    if (of_a_buffer) layout.planes[0].buffer = (buffer = Buffer::allocate(workspace, 3072)).get();
    if (!of_a_buffer) layout.planes[1].ptr = chroma.data();
    ReleaseSignal signal;
    Frame frame(workspace, layout, ZCOPY_READ, signal.options());
    const Buffer result = Buffer::allocate(workspace, 1024);
    Io io(workspace);
    io.set_input("x", frame);
    auto run = io.begin();
    Gate gate(queue());
    add_rows(queue(), frame.plane(1), rows_in(result.mem(), 64, 16, 64));
    run.end_async();
    frame.release();
    EXPECT_FALSE(signal.comes_unprompted());
    gate.open();
    EXPECT_TRUE(signal.comes());
  }
}

TEST_P(Frames, ReleaseOfAFrameInABufferWaitsForItsRunInFlight) {
  const Buffer buffer = Buffer::allocate(workspace, 3072);
  FrameLayout layout = nv12(nullptr);
  layout.planes[0].buffer = buffer.get();
  Frame frame(workspace, layout);
  Io io(workspace);
  io.set_input("x", frame);
  auto run = io.begin();
  Gate gate(queue());
  run.end_async();
  gate.open_when_idle();
  frame.release();
  EXPECT_TRUE(gate.is_open());
}

}  // namespace
}  // namespace zcopy::test::frame_test
