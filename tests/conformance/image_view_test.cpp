// Images of a buffer's bytes, and images that zcopy allocates.
#include "support/planes.hpp"

namespace zcopy::test::image_view_test {
namespace {

class ImageViews : public OnQueue {
 protected:
  void SetUp() override {
    if (!has_images()) GTEST_SKIP() << "the device has no images";
  }

  static zcopy_image_layout rgba(size_t width, size_t height, size_t pitch) {
    return {sizeof(zcopy_image_layout), {CL_RGBA, CL_UNSIGNED_INT8}, width, height, pitch, 0};
  }
  // In pixels. Zero if images cannot share a buffer's bytes.
  cl_uint pitch_alignment() const {
    const cl::Device device(workspace.device(), true);
    cl_uint alignment = 0;
    if (device.getInfo<CL_DEVICE_EXTENSIONS>().find("cl_khr_image2d_from_buffer") !=
        std::string::npos) {
      clGetDeviceInfo(device(), CL_DEVICE_IMAGE_PITCH_ALIGNMENT_KHR, sizeof alignment, &alignment,
                      nullptr);
    }
    return alignment;
  }
  bool can_share(size_t offset = 0) const {
    return pitch_alignment() > 0 && !is_imitated_gpu() &&
           (offset == 0 || (offset == 4096 && !has_quirk(workspace, "images-ignore-offsets")));
  }
  Buffer filled(unsigned seed) const {
    Buffer buffer = Buffer::allocate(workspace, kBytes);
    std::ranges::copy(pattern(kBytes, seed), buffer.overwrite<uint8_t>().begin());
    return buffer;
  }

  static constexpr size_t kPitch = 1024;
  static constexpr size_t kBytes = 8 * kPitch;
};

TEST_F(ImageViews, RunsSeeTheParentsBytesAndLeaveItsOthers) {
  for (const size_t offset : {0, 4096, 4099}) {
    const Buffer source = filled(1);
    const Buffer target = filled(2);
    const Buffer part = source.view(offset, kBytes - offset);
    const Buffer in = part.view_image(0, rgba(5, 3, kPitch));
    const Buffer out = target.view_image(offset, rgba(5, 3, kPitch));
    EXPECT_EQ(in.mem() != nullptr, can_share(offset)) << in.placement_reason();
    Io io(workspace);
    io.set_input("in", in);
    io.set_output("out", out);
    std::ranges::copy(pattern(kBytes, 3), source.overwrite<uint8_t>().begin());
    std::ranges::copy(pattern(kBytes, 4), target.overwrite<uint8_t>().begin());
    io.run([&](auto& run) { on_pixels(queue(), "brighten", run["in"], run["out"], 5, 3); });
    Bytes expected = pattern(kBytes, 4);
    const Bytes given = pattern(kBytes, 3);
    for (size_t at = offset; at < offset + 3 * kPitch; at += kPitch) {
      for (size_t i = at; i < at + 20; ++i) expected[i] = std::min(255, given[i] + 1);
    }
    EXPECT_EQ(contents(target), expected);
  }
}

TEST_F(ImageViews, SharedImageSeesKernelsWritesWithNoRun) {
  if (!can_share()) GTEST_SKIP() << "the device lacks cl_khr_image2d_from_buffer";
  const Buffer source = filled(1);
  const Buffer target = filled(2);
  const Buffer in = source.view_image(0, rgba(kPitch / 4, 8, kPitch));
  const Buffer out = target.view_image(0, rgba(kPitch / 4, 8, kPitch));
  EXPECT_EQ(in.placement(), source.placement());
  bump(queue(), source, 3);
  on_pixels(queue(), "brighten", in.mem(), out.mem(), kPitch / 4, 8);
  Bytes expected = bumped(pattern(kBytes, 1), 3);
  for (uint8_t& byte : expected) byte = std::min(255, byte + 1);
  EXPECT_EQ(contents(target), expected);
  EXPECT_EQ(workspace.counters().bytes_copied, 0U);
}

TEST_F(ImageViews, CopiedImageExistsOnlyInARunOfItsOwn) {
  Buffer parent = filled(1);
  const Buffer image = parent.view_image(3, rgba(5, 3, 21));
  EXPECT_EQ(image.placement(), ZCOPY_STAGED);
  EXPECT_FAILS(image.set_kernel_arg(kernel_named("brighten")(), 0), ZCOPY_ERROR_NOT_IN_RUN,
               "bind it to a zcopy_io");
  EXPECT_FAILS(image.view(0, 4), ZCOPY_ERROR_UNSUPPORTED, "no views");
  EXPECT_FAILS(parent.view_image(kBytes - 61, rgba(5, 3, 21)), ZCOPY_ERROR_OUT_OF_RANGE, "outside");
  Io io(workspace);
  EXPECT_FAILS(io.set_input("image", image, 20), ZCOPY_ERROR_INVALID_ARGUMENT, "as a whole");
  io.set_input("image", image);
  io.set_output("bytes", parent);
  EXPECT_FAILS(io.begin(), ZCOPY_ERROR_OVERLAP, "two runs");
  io.unbind("bytes");
  io.run([&](auto&) {
    EXPECT_NE(image.mem(), nullptr);
    parent.release();
    EXPECT_EQ(image.mem(), nullptr);
  });
}

TEST_F(ImageViews, AllocatedImagesHaveTheDevicesPitchAndNeedNoRun) {
  ReleaseSignal signal;
  Buffer in = Buffer::allocate_image(workspace, rgba(5, 3, 0), ZCOPY_READ, signal.options());
  const Buffer out = Buffer::allocate_image(workspace, rgba(5, 3, 0));
  const size_t pitch = in.image_layout().row_pitch;
  EXPECT_EQ(pitch % (can_share() ? 4 * pitch_alignment() : 16), 0U);
  ASSERT_EQ(in.size(), 2 * pitch + 20);
  std::ranges::fill(in.overwrite<uint8_t>(), 41);
  on_pixels(queue(), "brighten", in.mem(), out.mem(), 5, 3);
  const Bytes result = contents(out);
  for (size_t row = 0; row < 3; ++row)
    EXPECT_EQ(Bytes(&result[row * pitch], &result[row * pitch] + 20), Bytes(20, 42));
  in.release();
  EXPECT_TRUE(signal.comes());
  EXPECT_FAILS(filled(1).image_layout(), ZCOPY_ERROR_INVALID_ARGUMENT, "not an image");
}

TEST_F(ImageViews, MissingFormatIsNamedWithTheNearest) {
  zcopy_image_layout layout = rgba(4, 4, 0);
  layout.format = {CL_RGB, CL_UNSIGNED_INT16};
  EXPECT_FAILS(Buffer::allocate_image(workspace, layout), ZCOPY_ERROR_UNSUPPORTED,
               "lacks the image format CL_RGB with CL_UNSIGNED_INT16");
  EXPECT_THAT(zcopy_last_error(), HasSubstr("which is CL_R with CL_UNSIGNED_INT16"));
}

}  // namespace
}  // namespace zcopy::test::image_view_test
