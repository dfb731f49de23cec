// ResNet-18 through TVM, from an I420 frame to its scores. One kernel makes the model's image.
#include <tvm/runtime/device_api.h>

#include <filesystem>
#include <fstream>
#include <zcopy/tvm.hpp>

#include "common/opencl.hpp"
#include "comparison.hpp"
#include "preprocess.hpp"
#include "works.hpp"

namespace zcopy::real_work {
namespace {

using Tensor = ::tvm::ffi::Tensor;

// The frames that resnet_examples.py writes.
constexpr int kFrameWidth = 1920;
constexpr int kFrameHeight = 1080;

constexpr int kClasses = 1000;
constexpr DLDataType kFloat{kDLFloat, 32, 1};
constexpr size_t kImageFloats = size_t{3} * Preprocess::kSide * Preprocess::kSide;
constexpr size_t kImageBytes = kImageFloats * sizeof(float);

::tvm::ffi::Shape image_shape() { return {1, 3, Preprocess::kSide, Preprocess::kSide}; }

// The tensor's shape and type, over host memory.
DLTensor on_host(const Tensor& tensor, void* data) {
  DLTensor view = *tensor.GetDLTensorPtr();
  view.data = data;
  view.device = {kDLCPU, 0};
  view.byte_offset = 0;
  return view;
}

// What TVM's CopyFromBytes and CopyToBytes do. The header of those needs one that the wheel lacks.
void copy_with_tvm(DLTensor from, DLTensor to) {
  const DLDevice device{kDLOpenCL, 0};
  ::tvm::runtime::DeviceAPI* api = ::tvm::runtime::DeviceAPI::Get(device);
  api->CopyDataFromTo(&from, &to, nullptr);
  api->StreamSync(device, nullptr);
}

// What all contenders share: the kernels, and the weights on the device.
class Network {
 public:
  explicit Network(const std::string& folder)
      : library_(folder + "/model.so"), weights_(workspace_, folder + "/model.safetensors") {}

  const Workspace& workspace() const { return workspace_; }

  tvm::Model make_model() const {
    tvm::Model model = tvm::Model::load(library_);
    model.set_weights(weights_);
    return model;
  }

  void preprocess(cl_mem frame, cl_mem image) const {
    preprocess_(workspace_.queue(), frame, kFrameWidth, kFrameHeight, image);
  }

 private:
  const Workspace& workspace_ = tvm::workspace();
  std::string library_;
  Weights weights_;
  Preprocess preprocess_{workspace_};
};

// How the image gets from the user's kernel to the model. TVM's public calls copy only from host
// memory. A program that digs the cl_mem out of a tensor can write it directly, which as_tensor
// stands in for.
enum class ImagePath { kThroughHost, kOnDevice };

class StockResNet final : public Contender {
 public:
  StockResNet(const Work& work, const char* name, const Network& network, ImagePath path)
      : Contender(work, name, Memory::kMalloc),
        network_(network),
        path_(path),
        queue_(tools::queue_of(network.workspace())),
        frame_(tools::context_of(network.workspace()), CL_MEM_READ_ONLY, bytes_of(input())),
        image_(Buffer::allocate(network.workspace(), kImageBytes, ZCOPY_READ_WRITE,
                                BufferOptions(ZCOPY_ROUTE_DEVICE))),
        tensor_(tvm::as_tensor(image_, image_shape(), kFloat)),
        model_(network.make_model()) {
    model_.set_input("image", tensor_);
  }

  void step() override {
    queue_.enqueueWriteBuffer(frame_, CL_FALSE, 0, bytes_of(input()), input().data);
    network_.preprocess(frame_(), image_.mem());
    if (path_ == ImagePath::kThroughHost) {
      queue_.enqueueReadBuffer(cl::Buffer(image_.mem(), true), CL_TRUE, 0, kImageBytes,
                               host_image_.data());
      copy_with_tvm(on_host(tensor_, host_image_.data()), *tensor_.GetDLTensorPtr());
    }
    const auto scores = model_.run().at(0).cast<Tensor>();
    if (::tvm::ffi::GetDataSize(scores) != bytes_of(output())) {
      throw std::runtime_error("the model's result is not ResNet's; run export_resnet.py");
    }
    copy_with_tvm(*scores.GetDLTensorPtr(), on_host(scores, output().data));
  }

 private:
  const Network& network_;
  ImagePath path_;
  cl::CommandQueue queue_;
  cl::Buffer frame_;
  Buffer image_;
  std::vector<float> host_image_ = std::vector<float>(kImageFloats);
  Tensor tensor_;
  tvm::Model model_;
};

// As in samples/classify.cpp: an io has the frame, and the model has the scores.
class BoundResNet final : public Contender {
 public:
  BoundResNet(const Work& work, const Binding& binding, const Network& network)
      : Contender(work, binding.name, binding.memory),
        network_(network),
        image_(Buffer::allocate(network.workspace(), kImageBytes, ZCOPY_READ_WRITE,
                                BufferOptions(ZCOPY_USE_INTERMEDIATE))),
        model_(network.make_model()),
        io_(network.workspace()) {
    io_.set_input("frame", input().data, bytes_of(input()));
    model_.set_input("image", tvm::as_tensor(image_, image_shape(), kFloat));
    model_.set_output_zero_copy(0, output().data, {1, kClasses}, kFloat);
    // Only this kernel reads the frame, so the model has no bearing on the frame's best placement.
    if (binding.is_tuned) io_.tune([this](const Run& run) { preprocess(run); });
  }

  void step() override {
    Run run = io_.begin();
    preprocess(run);
    // The model's kernels are enqueued while the frame is still on its way.
    run.end_async();
    model_.run();
    io_.wait();
  }

  bool is_stock() const override { return false; }
  std::string placement() override {
    return describe(io_.placement("frame"), model_.output_placement(0));
  }

 private:
  void preprocess(const Run& run) const { network_.preprocess(run["frame"], image_.mem()); }

  const Network& network_;
  Buffer image_;
  tvm::Model model_;
  Io io_;
};

cv::Mat read_row(const std::string& path, int count, int type) {
  cv::Mat row(1, count, type);
  std::ifstream file(path, std::ios::binary);
  file.read(row.ptr<char>(), static_cast<std::streamsize>(bytes_of(row)));
  if (!file || std::filesystem::file_size(path) != bytes_of(row)) {
    throw std::runtime_error("'" + path +
                             "' is missing or has the wrong size; run resnet_examples.py");
  }
  return row;
}

Work classification(const std::string& folder) {
  Work work;
  work.title = cv::format("ResNet-18 from a frame of %d x %d", kFrameWidth, kFrameHeight);
  // The kernel finds its samples with floats, and the reference with doubles.
  work.tolerance = 0.01;
  for (size_t i = 0; i < work.examples.size(); ++i) {
    const std::string stem = folder + "/example" + std::to_string(i);
    work.examples[i].input = read_row(stem + ".i420", kFrameWidth * kFrameHeight * 3 / 2, CV_8U);
    work.examples[i].expected = read_row(stem + ".scores", kClasses, CV_32F);
  }
  return work;
}

}  // namespace

void compare_resnet(const std::string& folder, const Settings& settings) {
  const Work work = classification(folder);
  const Network network(folder);

  Contenders contenders;
  contenders.push_back(std::make_unique<StockResNet>(work, "stock, image through the host", network,
                                                     ImagePath::kThroughHost));
  contenders.push_back(std::make_unique<StockResNet>(work, "stock, image on the device", network,
                                                     ImagePath::kOnDevice));
  for (const Binding& binding : kBindings) {
    contenders.push_back(std::make_unique<BoundResNet>(work, binding, network));
  }
  compare(network.workspace(), work, contenders, settings);
}

}  // namespace zcopy::real_work
