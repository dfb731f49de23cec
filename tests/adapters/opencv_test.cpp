// zcopy/opencv.hpp.
#include <zcopy/opencv.hpp>

#include "support/fixture.hpp"

namespace zcopy::test {
namespace {

constexpr int kSide = 32;
constexpr size_t kCount = size_t{kSide} * kSide;

class OpenCv : public OnQueue {
 protected:
  static cv::UMat& square(opencv::Scope& scope, cl_mem mem) {
    return scope.umat(mem, kSide, kSide, CV_32S);
  }
  opencv::Bridge bridge{workspace};
  const Array x{kCount};
  const Array y{kCount};
};

TEST_F(OpenCv, ComesAfterTheWorkspacesEarlierWork) {
  Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  for (const uint32_t first : {3U, 700U}) {
    x.fill(first);
    auto run = io.begin();
    Gate gate(queue());
    add(run["x"], run["y"], kCount, 1);
    gate.open_when_idle();
    bridge.run([&](auto& scope) {
      cv::UMat& both = square(scope, run["y"]);
      cv::add(both, cv::Scalar(10), both);
    });
    run.end();
    EXPECT_EQ(words(y), ramp(kCount, first + 11));
  }
}

TEST_F(OpenCv, ComesBeforeTheWorkspacesLaterWork) {
  const Buffer from = Buffer::wrap(workspace, x, ZCOPY_READ_WRITE);
  Buffer to = Buffer::wrap(workspace, y, ZCOPY_READ_WRITE);
  std::optional<Gate> gate;
  bridge.run([&](auto& scope) {
    gate.emplace(static_cast<cl_command_queue>(cv::ocl::Queue::getDefault().ptr()));
    cv::UMat& both = square(scope, from.mem());
    cv::add(both, cv::Scalar(10), both);
  });
  add(from.mem(), to.mem(), kCount, 1);
  gate->open_when_idle();
  to.release();
  EXPECT_EQ(words(y), ramp(kCount, 11));
}

TEST_F(OpenCv, KeepsNoReferenceAfterARun) {
  const Buffer buffer = Buffer::wrap(workspace, x, ZCOPY_READ_WRITE);
  const cl::Buffer mem(buffer.mem(), true);
  const cl_uint before = mem.getInfo<CL_MEM_REFERENCE_COUNT>();
  cv::UMat kept;
  bridge.run([&](auto& scope) { kept = square(scope, buffer.mem()); });
  EXPECT_EQ(mem.getInfo<CL_MEM_REFERENCE_COUNT>(), before);
}

TEST_F(OpenCv, RowPaddingKeepsItsBytes) {
  Buffer buffer = Buffer::wrap(workspace, x, ZCOPY_READ_WRITE);
  bridge.run([&](auto& scope) { scope.umat(buffer, 10, 10, CV_32S, 4 * kSide).setTo(7); });
  buffer.release();
  Words expected = ramp(kCount, 0);
  for (ptrdiff_t row = 0; row < 10; ++row) std::fill_n(expected.begin() + row * kSide, 10, 7);
  EXPECT_EQ(words(x), expected);
}

TEST_F(OpenCv, ResultThatOpenCvMovesElsewhereIsAnError) {
  const Buffer buffer = Buffer::wrap(workspace, x, ZCOPY_READ_WRITE);
  const auto convert = [&](auto& scope) {
    cv::UMat::ones(kSide, kSide, CV_8U).convertTo(square(scope, buffer.mem()), CV_32F);
  };
  EXPECT_THAT([&] { bridge.run(convert); },
              ::testing::ThrowsMessage<Error>(HasSubstr("new memory")));
  const auto too_large = [&](auto& scope) { scope.umat(buffer, kSide + 1, kSide, CV_32S); };
  EXPECT_THAT([&] { bridge.run(too_large); }, ::testing::ThrowsMessage<Error>(HasSubstr("4096")));
}

TEST_F(OpenCv, WorkspaceOnOpenCvsQueueNeedsNoBridge) {
  bridge.run([&](auto& /*scope*/) {
    const Workspace shared = opencv::current_workspace();
    EXPECT_EQ(shared.context(), workspace.context());
    cv::UMat made(kSide, kSide, CV_32S, cv::Scalar(5));
    const Buffer buffer = Buffer::adopt(shared, static_cast<cl_mem>(made.handle(cv::ACCESS_READ)));
    EXPECT_EQ(words(buffer.read<uint32_t>(0, kCount)), Words(kCount, 5));
  });
}

}  // namespace
}  // namespace zcopy::test
