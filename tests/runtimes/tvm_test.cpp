// zcopy/tvm.hpp, on a model that doubles 8 by 32 floats. test_samples.py exports that.
#include <zcopy/tvm.hpp>

#include "support/fixture.hpp"

namespace zcopy::test::tvm_test {
namespace {

namespace ffi = ::tvm::ffi;
using ::testing::Each;

constexpr DLDataType kFloat{kDLFloat, 32, 1};
constexpr size_t kCount = size_t{8} * 32;

tvm::Model doubling() { return tvm::Model::load(std::getenv("ZCOPY_TEST_MODEL")); }

TEST(Tvm, ArraysAreFreshInEveryRun) {
  HostVector<float> x(kCount);
  HostVector<float> y(kCount);
  tvm::Model model = doubling();
  model.set_program_binaries(doubling().program_binaries());
  EXPECT_THAT([&] { model.run(); },
              ::testing::ThrowsMessage<Error>(HasSubstr("no value is set for x")));
  EXPECT_THAT(
      [&] {
        model.set_input_zero_copy("y", x.data(), {8, 32}, kFloat);
      },
      ::testing::ThrowsMessage<Error>(HasSubstr("its inputs are x")));
  model.set_input_zero_copy("x", x.data(), {8, 32}, kFloat);
  model.set_output_zero_copy(0, y.data(), {8, 32}, kFloat);
  for (const float value : {1.F, 5.F}) {
    std::ranges::fill(x, value);
    EXPECT_EQ(model.run().at(0), nullptr);
    EXPECT_THAT(y, Each(2 * value));
  }
  EXPECT_STREQ(zcopy_placement_name(model.input_placement(0).placement),
               std::getenv("ZCOPY_TEST_PLACEMENT"));
  model.unbind_output(0);
  const auto result = model.run().at(0).cast<ffi::Tensor>();
  EXPECT_EQ(static_cast<float*>(tvm::get_native_ptr(result))[kCount - 1], 10);
}

TEST(Tvm, LaunchedRunMayEndWithoutBlocking) {
  HostVector<float> x(kCount, 3);
  HostVector<float> y(kCount);
  tvm::Model model = doubling();
  model.set_input_zero_copy("x", x.data(), {8, 32}, kFloat);
  model.set_output_zero_copy(0, y.data(), {8, 32}, kFloat);
  model.launch().run.end_async().wait();
  EXPECT_THAT(y, Each(6));
  std::ranges::fill(x, 4.F);
  model.launch().run.end_async();
  model.wait();
  EXPECT_THAT(y, Each(8));
}

TEST(Tvm, OwnerLivesForAsLongAsItsArrayIsBound) {
  tvm::Model model = doubling();
  const auto y = std::make_shared<HostVector<float>>(kCount);
  model.set_output_zero_copy(0, y->data(), {8, 32}, kFloat, y);
  EXPECT_GT(y.use_count(), 1);
  model.unbind_output(0);
  EXPECT_EQ(y.use_count(), 1);
}

TEST(Tvm, ModelIsTunedAndTakesPlacements) {
  HostVector<float> x(kCount, 3);
  HostVector<float> y(kCount, 7);
  tvm::Model model = doubling();
  model.set_input_zero_copy("x", x.data(), {8, 32}, kFloat);
  model.set_output_zero_copy(0, y.data(), {8, 32}, kFloat);
  const Tuning tuning = model.tune();
  EXPECT_EQ(model.input_placement("x").placement, tuning.placements.at("input 0"));
  EXPECT_THAT(y, Each(7));
  model.set_placements({{"output 0", ZCOPY_STAGED}});
  model.run();
  EXPECT_THAT(y, Each(6));
  EXPECT_EQ(model.output_placement(0).placement, ZCOPY_STAGED);
}

TEST(Tvm, NativePointerIsTheHostsAgainAfterARun) {
  HostVector<float> x(kCount, 1);
  HostVector<float> y(kCount);
  const auto tensor = ffi::Function::GetGlobalRequired("runtime.TVMTensorAllocWithScope")(
                          ffi::Shape{8, 32}, kFloat, DLDevice{kDLOpenCL, 0}, nullptr)
                          .cast<ffi::Tensor>();
  EXPECT_THAT([&] { tvm::set_native_ptr(tensor, x.data(), 4); },
              ::testing::ThrowsMessage<Error>(HasSubstr("1024 bytes")));
  tvm::set_native_ptr(tensor, x.data(), kCount * sizeof(float));
  tvm::Model model = doubling();
  model.set_input(0, tensor);
  model.set_output_zero_copy(0, y.data(), {8, 32}, kFloat);
  for (const float value : {3.F, 4.F}) {
    std::ranges::fill(x, value);
    model.run();
    EXPECT_THAT(y, Each(2 * value));
  }
  EXPECT_EQ(tvm::get_native_ptr(tensor), x.data());
}

TEST(Tvm, MistakesAreNamed) {
  tvm::workspace();
  EXPECT_THAT([&] { tvm::set_workspace(Workspace()); },
              ::testing::ThrowsMessage<Error>(HasSubstr("already in use")));
  EXPECT_THAT([&] { tvm::workspace(99); },
              ::testing::ThrowsMessage<Error>(HasSubstr("no opencl:99")));
  EXPECT_THAT([&] { tvm::Model::load("absent.so"); },
              ::testing::ThrowsMessage<Error>(HasSubstr("export_library")));
}

}  // namespace
}  // namespace zcopy::test::tvm_test
