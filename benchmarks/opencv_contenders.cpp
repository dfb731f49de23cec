// The step with OpenCV's UMat, in each of the three ways that its API offers.
#include <opencv2/core.hpp>
#include <opencv2/core/ocl.hpp>

#include "peers.hpp"

namespace zcopy::bench {
namespace {

class OnOpenCv : public OnArrays {
 protected:
  OnOpenCv(const Rig& rig, size_t count)
      : OnArrays(count),
        host_in_(1, static_cast<int>(count), CV_32F, in_.data()),
        host_out_(1, static_cast<int>(count), CV_32F, out_.data()),
        rig_(rig) {
    if (cv::ocl::OpenCLExecutionContext::getCurrentRef().empty()) {
      const auto context = cv::ocl::Context::fromHandle(rig.context());
      cv::ocl::OpenCLExecutionContext::create(context, context.device(0)).bind();
    }
    queue_ = static_cast<cl_command_queue>(cv::ocl::Queue::getDefault().ptr());
  }

  // Launching directly spares OpenCV's own launcher.
  void launch(const cv::UMat& in, const cv::UMat& out) const {
    rig_.add_one(static_cast<cl_mem>(in.handle(cv::ACCESS_READ)),
                 static_cast<cl_mem>(out.handle(cv::ACCESS_WRITE)), count(), queue_);
  }

  cv::Mat host_in_;
  cv::Mat host_out_;

 private:
  const Rig& rig_;
  cl_command_queue queue_;
};

// A UMat over the user's memory gives it back only when it is destroyed.
class Wrapping final : public OnOpenCv {
 public:
  Wrapping(const Rig& rig, size_t count) : OnOpenCv(rig, count) {}
  void step() override {
    launch(host_in_.getUMat(cv::ACCESS_READ), host_out_.getUMat(cv::ACCESS_WRITE));
  }
};

class Copying final : public OnOpenCv {
 public:
  Copying(const Rig& rig, size_t count) : OnOpenCv(rig, count), output_(host_out_.size(), CV_32F) {}
  void step() override {
    host_in_.copyTo(input_);
    launch(input_, output_);
    output_.copyTo(host_out_);
  }

 private:
  cv::UMat input_;
  cv::UMat output_;
};

// OpenCV owns the memory, and the host holds it through getMat between steps.
class Mapping final : public OnOpenCv {
 public:
  Mapping(const Rig& rig, size_t count)
      : OnOpenCv(rig, count),
        input_(host_in_.size(), CV_32F, cv::USAGE_ALLOCATE_HOST_MEMORY),
        output_(host_in_.size(), CV_32F, cv::USAGE_ALLOCATE_HOST_MEMORY) {
    map();
  }
  ~Mapping() override { unmap(); }

  void step() override {
    unmap();
    launch(input_, output_);
    map();
  }
  void write_input(const std::function<void(std::span<float>)>& write) override {
    write({host_in_.ptr<float>(), count()});
  }
  void read_output(const std::function<void(std::span<const float>)>& read) override {
    read({host_out_.ptr<float>(), count()});
  }

 private:
  void map() {
    host_out_ = output_.getMat(cv::ACCESS_READ);
    host_in_ = input_.getMat(cv::ACCESS_WRITE);
  }
  void unmap() {
    host_in_.release();
    host_out_.release();
  }

  cv::UMat input_;
  cv::UMat output_;
};

}  // namespace

std::vector<Entry> opencv_entries() {
  return {pointwise_entry<Wrapping>("UMat, getUMat"), pointwise_entry<Copying>("UMat, copyTo"),
          pointwise_entry<Mapping>("UMat, getMat")};
}

}  // namespace zcopy::bench
