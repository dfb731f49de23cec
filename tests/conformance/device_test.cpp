// Several devices: in other contexts, in one context, and as sub-devices.
#include "support/routes.hpp"

namespace zcopy::test::device_test {
namespace {

Workspace workspace_on(cl_device_id device) {
  WorkspaceOptions options;
  options.device_id = device;
  return Workspace(options);
}

void fill(const Workspace& workspace, const Buffer& buffer, uint8_t value) {
  tools::queue_of(workspace).enqueueFillBuffer(cl::Buffer(buffer.mem(), true), value, 0,
                                               buffer.size());
}

// One device fills a buffer with 1, and the other its second half with 2.
void fill_halves(const std::vector<cl::Device>& pair) {
  const cl::Context context(pair);
  const Workspace one = Workspace::adopt(cl::CommandQueue(context, pair[0])());
  const Workspace two = Workspace::adopt(cl::CommandQueue(context, pair[1])());
  for (const zcopy_use use : {ZCOPY_USE_GENERAL, ZCOPY_USE_INTERMEDIATE}) {
    Buffer buffer = Buffer::allocate(one, 8192, ZCOPY_READ_WRITE, BufferOptions(use));
    fill(one, buffer, 1);
    // A GPU's memory can be in place and still have no address that another device could wrap.
    const zcopy_transfer how = move_to(two, buffer);
    if (!is_imitated_gpu()) {
      EXPECT_EQ(how, buffer.placement() == ZCOPY_IN_PLACE ? ZCOPY_TRANSFER_SHARED
                                                          : ZCOPY_TRANSFER_MIGRATED);
    }
    fill(two, buffer.view(4096, 4096), 2);
    move_to(one, buffer);
    EXPECT_EQ(contents(buffer), bumped(Bytes(8192, 1), 1, 4096));
  }
}

TEST(Devices, TwoInOneContext) {
  std::vector<cl::Device> all;
  cl::Platform(cl::Device(shared_workspace().device(), true).getInfo<CL_DEVICE_PLATFORM>())
      .getDevices(CL_DEVICE_TYPE_ALL, &all);
  if (all.size() < 2 && std::getenv("POCL_DEVICES") == nullptr)
    GTEST_SKIP() << "the platform has one device";
  fill_halves({all.at(0), all.at(1)});
}

TEST(Devices, SubDevices) {
  cl::Device device(shared_workspace().device(), true);
  if (device.getInfo<CL_DEVICE_PARTITION_MAX_SUB_DEVICES>() < 2)
    GTEST_SKIP() << "the device cannot be divided";
  const std::array<cl_device_partition_property, 3> equally{CL_DEVICE_PARTITION_EQUALLY, 1, 0};
  // PoCL's threads may still use a sub-device after its last queue has finished.
  static auto* const parts = new std::vector<cl::Device>;
  device.createSubDevices(equally.data(), parts);
  fill_halves({parts->at(0), parts->at(1)});
}

TEST(Devices, BuffersMoveAndCopyToEveryDevice) {
  const Workspace& home = shared_workspace();
  const Bytes bytes = pattern((size_t{9} << 20) + 128, 3);
  for (cl_device_id device : devices()) {
    const Workspace other = workspace_on(device);
    std::cout << "to " << other.device_name() << ": "
              << zcopy_transfer_name(query_transfer(other, home)) << '\n';
    Buffer near = make_buffer(home, ZCOPY_ROUTE_DEVICE, bytes);
    const Buffer far = make_buffer(other, ZCOPY_ROUTE_DEVICE, Bytes(bytes.size()));
    fill(home, near.view(0, 16), 9);
    Bytes expected = bytes;
    std::fill_n(expected.begin(), 16, 9);
    EXPECT_EQ(transfer(far, near), ZCOPY_TRANSFER_BOUNCED);
    EXPECT_TRUE(contents(far) == expected);
    move_to(other, near);
    EXPECT_EQ(cl::Buffer(near.mem(), true).getInfo<CL_MEM_CONTEXT>()(), other.context());
    EXPECT_TRUE(contents(near) == expected);
  }
}

TEST(Devices, WrappedMemoryAndImagesMoveWithTheirResults) {
  const Workspace& home = shared_workspace();
  for (cl_device_id device : devices()) {
    const Workspace other = workspace_on(device);
    const Array array(1024);
    Buffer buffer = Buffer::wrap(home, array, ZCOPY_READ_WRITE);
    add(home.queue(), buffer.mem(), buffer.mem(), 1024, 4);
    const bool was_in_place = buffer.placement() == ZCOPY_IN_PLACE;
    const zcopy_transfer how = move_to(other, buffer);
    EXPECT_EQ(how == ZCOPY_TRANSFER_SHARED, was_in_place && buffer.placement() == ZCOPY_IN_PLACE);
    EXPECT_EQ(words(buffer.read<uint32_t>()), ramp(1024, 4));

    const Array pixels(1024, 7);
    Buffer image = Buffer::wrap_image(
        home, pixels.data(),
        {sizeof(zcopy_image_layout), {CL_RGBA, CL_UNSIGNED_INT8}, 32, 32, 0, 0}, ZCOPY_READ_WRITE);
    move_to(other, image);
    Words seen(1024);
    tools::queue_of(other).enqueueReadImage(cl::Image2D(image.mem(), true), CL_TRUE, {0, 0, 0},
                                            {32, 32, 1}, 0, 0, seen.data());
    EXPECT_EQ(seen, ramp(1024, 7));
  }
}

}  // namespace
}  // namespace zcopy::test::device_test
