// DLPack tensors.
#include <zcopy/dlpack.h>

#include "support/fixture.hpp"

namespace zcopy::test::dlpack_test {
namespace {

constexpr DLDataType kWord{kDLUInt, 32, 1};

class Tensors : public OnQueue {
 protected:
  DLTensor tensor(const Array& array, uint64_t byte_offset) {
    return {array.data(), {kDLCPU, 0},  static_cast<int>(shape.size()),
            kWord,        shape.data(), strides.empty() ? nullptr : strides.data(),
            byte_offset};
  }
  void bind_input(const DLTensor& input) { check(zcopy_set_input_tensor(io.get(), "x", &input)); }

  std::vector<int64_t> shape{4, 1, 8};
  std::vector<int64_t> strides{8, 999, 1};
  Array x{64};
  Array y{64, 1000};
  Io io{workspace};
};

TEST_F(Tensors, DenseTensorsBindAtTheirOffset) {
  bind_input(tensor(x, 12));
  const DLTensor output = tensor(y, 128);
  check(zcopy_set_output_tensor(io.get(), "y", &output));
  run_add(io, 32, 1);
  EXPECT_EQ(words(y.part(0, 32)), ramp(32, 1000));
  EXPECT_EQ(words(y.part(32, 32)), ramp(32, 4));
}

TEST_F(Tensors, EmptyAndScalarShapes) {
  size_t bytes = 1;
  shape = {5, 0, 3};
  const DLTensor empty = tensor(x, 0);
  check(zcopy_tensor_bytes(&empty, &bytes));
  EXPECT_EQ(bytes, 0U);
  shape = {};
  const DLTensor scalar = tensor(x, 0);
  check(zcopy_tensor_bytes(&scalar, &bytes));
  EXPECT_EQ(bytes, 4U);
}

TEST_F(Tensors, OthersAreRefused) {
  DLTensor on_device = tensor(x, 0);
  on_device.device.device_type = kDLCUDA;
  EXPECT_FAILS(bind_input(on_device), ZCOPY_ERROR_UNSUPPORTED, "not in host memory");
  strides = {1, 1, 4};
  EXPECT_FAILS(bind_input(tensor(x, 0)), ZCOPY_ERROR_UNSUPPORTED, "contiguous");
  strides = {};
  shape = {INT64_MAX, 4};
  EXPECT_FAILS(bind_input(tensor(x, 0)), ZCOPY_ERROR_TOO_LARGE, "overflows");
}

TEST_F(Tensors, ViewIsDescribedAsHandleAndOffset) {
  const Buffer arena = Buffer::allocate(workspace, 1024);
  const Buffer view = arena.view(36, 128);
  DLTensor described{};
  check(zcopy_buffer_as_tensor(view.get(), 2, kWord, 3, shape.data(), &described));
  EXPECT_EQ(described.data, arena.mem());
  EXPECT_EQ(described.byte_offset, 36U);
  EXPECT_EQ(described.device.device_type, kDLOpenCL);
  ASSERT_NE(described.strides, nullptr);
  EXPECT_EQ(std::vector(described.strides, described.strides + 3),
            (std::vector<int64_t>{shape[1] * shape[2], shape[2], 1}));
  shape[0] = 5;
  EXPECT_EQ(zcopy_buffer_as_tensor(view.get(), 2, kWord, 3, shape.data(), &described),
            ZCOPY_ERROR_OUT_OF_RANGE);
}

}  // namespace
}  // namespace zcopy::test::dlpack_test
