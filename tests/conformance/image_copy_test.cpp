// Moves, transfers and copies of every kind of image.
#include "support/planes.hpp"

namespace zcopy::test::image_copy_test {
namespace {

constexpr size_t kWidth = 5;
constexpr size_t kRows = 4;
constexpr size_t kRowBytes = 4 * kWidth;
constexpr size_t kMemoryBytes = 1024;

zcopy_image_layout rgba(size_t pitch, size_t width = kWidth, size_t rows = kRows) {
  return {sizeof(zcopy_image_layout), {CL_RGBA, CL_UNSIGNED_INT8}, width, rows, pitch, 0};
}

// `memory` with its rows replaced by those of `pixels`.
Bytes with_rows(Bytes memory, size_t pitch, const Bytes& pixels, size_t pixels_pitch) {
  for (size_t row = 0; row < kRows; ++row)
    std::copy_n(&pixels[row * pixels_pitch], kRowBytes, &memory[row * pitch]);
  return memory;
}

Bytes rows_of(const Bytes& memory, size_t pitch) {
  return with_rows(Bytes(kRows * kRowBytes), kRowBytes, memory, pitch);
}

HostVector<uint8_t> host_memory(unsigned seed) {
  const Bytes bytes = pattern(kMemoryBytes, seed);
  return {bytes.begin(), bytes.end()};
}

class ImageCopies : public OnQueue {
 protected:
  void SetUp() override {
    if (!has_images()) GTEST_SKIP() << "the device has no images";
  }

  static Buffer filled(const Workspace& place, unsigned seed) {
    Buffer buffer = Buffer::allocate(place, kMemoryBytes);
    std::ranges::copy(pattern(kMemoryBytes, seed), buffer.overwrite<uint8_t>().begin());
    return buffer;
  }
  static Bytes pixels_of(const Buffer& image) {
    return rows_of(contents(image), image.image_layout().row_pitch);
  }

  // Commands, unlike kernels, need no program in the image's context.
  static void write_on_device(cl_command_queue target, cl_mem image, const Bytes& pixels) {
    const cl::CommandQueue on(target, true);
    on.enqueueWriteImage(cl::Image2D(image, true), CL_TRUE, kOrigin, kRegion, 0, 0, pixels.data());
  }
  static Bytes read_on_device(cl_command_queue source, cl_mem image) {
    Bytes pixels(kRows * kRowBytes);
    const cl::CommandQueue on(source, true);
    on.enqueueReadImage(cl::Image2D(image, true), CL_TRUE, kOrigin, kRegion, 0, 0, pixels.data());
    return pixels;
  }

  static constexpr std::array<size_t, 3> kOrigin{};
  static constexpr std::array<size_t, 3> kRegion{kWidth, kRows, 1};
};

TEST_F(ImageCopies, AllocatedImageMovesWithItsPixels) {
  const Workspace other;
  for (const zcopy_route route : {ZCOPY_ROUTE_AUTO, ZCOPY_ROUTE_STAGED}) {
    Buffer image =
        Buffer::allocate_image(workspace, rgba(0), ZCOPY_READ_WRITE, BufferOptions(route));
    for (unsigned round = 0; round < 6; ++round) {
      const Workspace& from = round % 2 == 0 ? workspace : other;
      const Workspace& to = round % 2 == 0 ? other : workspace;
      image.overwrite<uint8_t>()[0] = 1;
      write_on_device(from.queue(), image.mem(), pattern(kRows * kRowBytes, round));
      move_to(to, image);
      EXPECT_EQ(read_on_device(to.queue(), image.mem()), pattern(kRows * kRowBytes, round));
      EXPECT_EQ(pixels_of(image), pattern(kRows * kRowBytes, round));
    }
  }
}

TEST_F(ImageCopies, TransferTakesEachRowToItsRow) {
  const Workspace other;
  for (const Workspace* place : std::array<const Workspace*, 2>{&workspace, &other}) {
    HostVector<uint8_t> host = host_memory(1);
    Buffer wrapped = Buffer::wrap_image(workspace, host.data(), rgba(40), ZCOPY_READ_WRITE);
    const Buffer parent = filled(*place, 2);
    const Buffer view = parent.view_image(0, rgba(64));
    transfer(view, wrapped);
    EXPECT_EQ(contents(parent),
              with_rows(pattern(kMemoryBytes, 2), 64, pattern(kMemoryBytes, 1), 40));

    const Buffer allocated = Buffer::allocate_image(*place, rgba(0));
    std::ranges::copy(pattern(kMemoryBytes, 3), parent.overwrite<uint8_t>().begin());
    transfer(allocated, view);
    EXPECT_EQ(pixels_of(allocated), rows_of(pattern(kMemoryBytes, 3), 64));

    transfer(wrapped, allocated);
    wrapped.release();
    EXPECT_EQ(Bytes(host.begin(), host.end()),
              with_rows(pattern(kMemoryBytes, 1), 40, pattern(kMemoryBytes, 3), 64));
  }
}

TEST_F(ImageCopies, TransferWithAPlainBufferLeavesTheGaps) {
  const Buffer parent = filled(workspace, 1);
  const Buffer view = parent.view_image(0, rgba(64));
  const Buffer plain = filled(workspace, 2);
  transfer(plain, view);
  EXPECT_EQ(contents(plain), with_rows(pattern(kMemoryBytes, 2), 64, pattern(kMemoryBytes, 1), 64));

  const Buffer source = filled(workspace, 3);
  transfer(view, source.view(0, view.size()));
  EXPECT_EQ(contents(parent),
            with_rows(pattern(kMemoryBytes, 1), 64, pattern(kMemoryBytes, 3), 64));
}

TEST_F(ImageCopies, TransferToASmallerImageIsRefused) {
  const Buffer source = Buffer::allocate_image(workspace, rgba(0));
  const Buffer parent = filled(workspace, 1);
  for (const zcopy_image_layout& layout : {rgba(128, kWidth - 1, 8), rgba(256, kWidth, kRows - 1)})
    EXPECT_FAILS(transfer(parent.view_image(0, layout), source), ZCOPY_ERROR_OUT_OF_RANGE,
                 "do not fit");
  EXPECT_EQ(contents(parent), pattern(kMemoryBytes, 1));
}

TEST_F(ImageCopies, CopiesInARunAgreeWithAStagedImage) {
  constexpr size_t kOddOffset = 3;
  constexpr size_t kPitch = 36;
  const Buffer parent = filled(workspace, 1);
  const Buffer view = parent.view_image(kOddOffset, rgba(kPitch));
  ASSERT_EQ(view.placement(), ZCOPY_STAGED);
  Io io(workspace);
  io.set_inout("image", view);

  Bytes expected = pattern(kRows * kRowBytes, 5);
  io.run([&](auto& run) {
    write_on_device(queue(), run["image"], pattern(kRows * kRowBytes, 5));
    Bytes seen(kRows * kRowBytes);
    copy(workspace, at(seen.data()), zcopy_at_buffer(run.buffer("image"), 0, kPitch), kRowBytes,
         kRows);
    EXPECT_EQ(seen, expected);

    // Only the second row changes, so the others must keep what the device wrote.
    write_on_device(queue(), run["image"], pattern(kRows * kRowBytes, 6));
    expected = pattern(kRows * kRowBytes, 6);
    const Bytes row = pattern(kRowBytes, 90);
    std::ranges::copy(row, &expected[kRowBytes]);
    copy(workspace, at(view, kPitch), at(row.data()), kRowBytes);
    EXPECT_EQ(read_on_device(queue(), run["image"]), expected);
  });
  EXPECT_EQ(pixels_of(view), expected);
}

TEST_F(ImageCopies, PipelineDoesNotWriteThePadding) {
  HostVector<uint8_t> host = host_memory(1);
  const Buffer image = Buffer::wrap_image(workspace, host.data(), rgba(40), ZCOPY_READ_WRITE);
  EXPECT_FAILS(
      Pipeline(workspace).run({output<uint8_t>(image)}, image.size(), [](const zcopy_chunk&) {}),
      ZCOPY_ERROR_UNSUPPORTED, "padding");
}

}  // namespace
}  // namespace zcopy::test::image_copy_test
