// A chain of OpenCV's filters, from a colour frame to the strength of its vertical edges.
#include <opencv2/imgproc.hpp>
#include <zcopy/opencv.hpp>

#include "comparison.hpp"
#include "works.hpp"

namespace zcopy::real_work {
namespace {

// On cv::UMat it runs through OpenCL, and on cv::Mat on the host. It keeps the images between the
// filters, so that a step allocates none.
template <class Matrix>
struct Chain {
  Chain(cv::Size size, Filters chosen)
      : filters(chosen), grey(size, CV_8U), blurred(size, CV_8U), slope(size, CV_16S) {}

  void apply(const Matrix& frame, cv::OutputArray edges) {
    if (filters == Filters::kOnlyGrey) return cv::cvtColor(frame, edges, cv::COLOR_BGR2GRAY);
    cv::cvtColor(frame, grey, cv::COLOR_BGR2GRAY);
    // Without BORDER_ISOLATED, OpenCV 4.6 maps the source to the host before it runs its kernel.
    cv::GaussianBlur(grey, blurred, {5, 5}, 0, 0, cv::BORDER_DEFAULT | cv::BORDER_ISOLATED);
    cv::Sobel(blurred, slope, CV_16S, 1, 0);
    cv::convertScaleAbs(slope, edges);
  }

  Filters filters;
  Matrix grey;
  Matrix blurred;
  Matrix slope;
};

using DeviceChain = Chain<cv::UMat>;

// When OpenCV cannot use a kernel, it maps the matrices and filters on the host, without a word.
// The map of a matrix with the flag COPY_ON_MAP leaves a host copy behind, which gives that away.
void require_opencl_kernels(cv::Size size) {
  DeviceChain chain(size, Filters::kAll);
  const cv::UMat frame(size, CV_8UC3, cv::Scalar::all(0));
  cv::UMat edges(size, CV_8U);
  const std::array matrices{frame.u, chain.grey.u, chain.blurred.u, chain.slope.u, edges.u};
  for (cv::UMatData* matrix : matrices) matrix->flags |= cv::UMatData::COPY_ON_MAP;
  chain.apply(frame, edges);
  cv::ocl::finish();
  for (const cv::UMatData* matrix : matrices) {
    if (matrix->data != nullptr) {
      throw std::runtime_error(
          "OpenCV maps an image to the host, so not all its work is in OpenCL");
    }
  }
}

class StockCopyTo final : public Contender {
 public:
  static constexpr const char* kName = "stock, copyTo";

  StockCopyTo(const Work& work, DeviceChain& chain)
      : Contender(work, kName, Memory::kMalloc), chain_(chain) {}

  void step() override {
    input().copyTo(frame_);
    chain_.apply(frame_, edges_);
    edges_.copyTo(output());
  }

 private:
  DeviceChain& chain_;
  cv::UMat frame_;
  cv::UMat edges_;
};

class StockGetUMat final : public Contender {
 public:
  static constexpr const char* kName = "stock, getUMat";

  StockGetUMat(const Work& work, DeviceChain& chain)
      : Contender(work, kName, Memory::kMalloc), chain_(chain) {}

  // A UMat over the user's memory gives it back only when it is destroyed, so it lasts one step.
  void step() override {
    cv::UMat edges = output().getUMat(cv::ACCESS_WRITE);
    chain_.apply(input().getUMat(cv::ACCESS_READ), edges);
  }

 private:
  DeviceChain& chain_;
};

Work filtering(cv::Size size, Filters filters) {
  Work work;
  work.title = cv::format("OpenCV's filters, %d x %d", size.width, size.height);
  // A device may round the blurred image the other way, and Sobel's weights amount to eight.
  work.tolerance = 8;
  for (Example& example : work.examples) {
    example.input.create(size, CV_8UC3);
    cv::randu(example.input, 0, 256);
    Chain<cv::Mat>(size, filters).apply(example.input, example.expected);
  }
  return work;
}

}  // namespace

void compare_filters(int width, int height, Filters filters, const Settings& settings) {
  const cv::Size size(width, height);
  const Work work = filtering(size, filters);

  // The stock ways get the same device, with a queue of OpenCV's own.
  const Workspace workspace;
  const auto context = cv::ocl::Context::fromHandle(workspace.context());
  const cv::ocl::OpenCLExecutionContextScope stock_scope(
      cv::ocl::OpenCLExecutionContext::create(context, context.device(0)));
  opencv::Bridge bridge(workspace);
  // Its images would hide the peak of one contender's memory.
  if (settings.alone.empty()) {
    require_opencl_kernels(size);
    bridge.run([&](opencv::Scope& /*scope*/) { require_opencl_kernels(size); });
  }

  DeviceChain chain(size, filters);
  const auto launch = [&](const Run& run) {
    bridge.run([&](opencv::Scope& scope) {
      chain.apply(scope.umat(run["input"], height, width, CV_8UC3),
                  scope.umat(run["output"], height, width, CV_8U));
    });
  };

  Contenders contenders;
  if (settings.wants(StockCopyTo::kName))
    contenders.push_back(std::make_unique<StockCopyTo>(work, chain));
  if (settings.wants(StockGetUMat::kName))
    contenders.push_back(std::make_unique<StockGetUMat>(work, chain));
  for (const Binding& binding : kBindings) {
    if (settings.wants(binding.name))
      contenders.push_back(std::make_unique<OnIo>(work, binding, workspace, launch));
  }
  compare(workspace, work, contenders, settings);
}

}  // namespace zcopy::real_work
