// zcopy/opencv.hpp on a build of OpenCV that has no OpenCL, as conda-forge's has none.
#include <zcopy/opencv.hpp>

#include "support/fixture.hpp"

namespace zcopy::test {
namespace {

TEST(OpenCvWithoutOpenCl, SaysWhichBuildToUse) {
  const auto says_so = ::testing::ThrowsMessage<Error>(HasSubstr("built with WITH_OPENCL=ON"));
  EXPECT_THAT([] { opencv::current_workspace(); }, says_so);
  EXPECT_THAT([] { const opencv::Bridge bridge(shared_workspace()); }, says_so);
}

}  // namespace
}  // namespace zcopy::test
