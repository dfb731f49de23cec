// OpenCV resizes and normalises a camera's frame straight into a model's input.
#include <opencv2/imgproc.hpp>
#include <zcopy/opencv.hpp>

#include "sample.hpp"

bool sample() {
  const cv::Size camera(640, 480);
  const cv::Size model(224, 224);
  const auto pixels = static_cast<size_t>(model.area());

  const zcopy::Workspace workspace;
  const Kernel brightness(workspace, R"(
    kernel void brightness(global const float* rgb, global float* out) {
      const float3 pixel = vload3(get_global_id(0), rgb);
      out[get_global_id(0)] = (pixel.x + pixel.y + pixel.z) / 3;
    })");

  zcopy::HostVector<uchar> frame(3 * camera.area());
  zcopy::HostVector<float> result(pixels);
  // Only kernels touch the model's input, so it never crosses to the host.
  const auto input =
      zcopy::Buffer::allocate(workspace, 3 * pixels * sizeof(float), ZCOPY_READ_WRITE,
                              zcopy::BufferOptions(ZCOPY_USE_INTERMEDIATE));
  zcopy::Io io(workspace);
  io.set_input("frame", frame);
  io.set_output("normalised", input);
  io.set_input("input", input);
  io.set_output("result", result);
  zcopy::opencv::Bridge opencv(workspace);

  double worst = 0;
  for (int shot = 0; shot < 3; ++shot) {
    cv::Mat image(camera, CV_8UC3, frame.data());
    image.setTo(cv::Scalar(40, 60 * shot, 90));
    cv::circle(image, {200 + 100 * shot, 240}, 120, cv::Scalar(250, 200, 150), cv::FILLED);

    io.run([&](auto& run) {
      opencv.run([&](zcopy::opencv::Scope& scope) {
        cv::UMat small;
        cv::resize(scope.umat(run["frame"], camera.height, camera.width, CV_8UC3), small, model);
        small.convertTo(scope.umat(run["normalised"], model.height, model.width, CV_32FC3), CV_32F,
                        2.0 / 255, -1);
      });
      brightness(workspace.queue(), pixels, run["input"], run["result"]);
    });

    cv::Mat expected;
    cv::resize(image, expected, model);
    expected.convertTo(expected, CV_32F, 2.0 / 255, -1);
    cv::transform(expected, expected, cv::Matx13f::all(1.0F / 3));
    worst =
        std::max(worst, cv::norm(cv::Mat(model, CV_32F, result.data()), expected, cv::NORM_INF));
  }
  std::cout << workspace.device_name() << ": frame "
            << zcopy_placement_name(io.placement("frame").placement) << ", " << worst
            << " from OpenCV on the CPU\n";
  // The two resizes round to bytes differently.
  return worst < 2.5 / 255;
}
