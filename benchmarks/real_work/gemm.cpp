// CLBlast's SGEMM: output = input x weights, on square matrices. With one column it is SGEMV.
#include "common/opencl.hpp"
#include "comparison.hpp"
#include "works.hpp"

// After zcopy, which chooses the OpenCL version.
#include <clblast_c.h>

namespace zcopy::real_work {
namespace {

// Sums of their products are exact in floats, in whatever order they are added.
cv::Mat small_integers(int rows, int columns) {
  cv::Mat matrix(rows, columns, CV_32S);
  cv::randu(matrix, -8, 9);
  matrix.convertTo(matrix, CV_32F);
  return matrix;
}

void check_clblast(CLBlastStatusCode status) {
  if (status != CLBlastSuccess) {
    throw std::runtime_error("CLBlast failed with the status " + std::to_string(status));
  }
}

// The product with weights that stay on the device.
class Gemm {
 public:
  Gemm(const Workspace& workspace, const cv::Mat& weights)
      : queue_(workspace.queue()),
        side_(weights.rows),
        is_vector_(weights.cols == 1),
        weights_(tools::context_of(workspace), CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                 bytes_of(weights), weights.data) {
    if (is_vector_) return;
    // Without scratch memory of the caller's, CLBlast allocates some in each call.
    size_t bytes = 0;
    check_clblast(CLBlastSGemmTempBufferSize(CLBlastLayoutRowMajor, CLBlastTransposeNo,
                                             CLBlastTransposeNo, side_, side_, side_, 0, side_, 0,
                                             side_, 0, side_, &queue_, &bytes));
    if (bytes > 0) scratch_ = cl::Buffer(tools::context_of(workspace), CL_MEM_READ_WRITE, bytes);
  }
  Gemm(const Gemm&) = delete;
  Gemm& operator=(const Gemm&) = delete;
  // CLBlast's cache of programs would keep the context until after the driver has shut down.
  ~Gemm() { CLBlastClearCache(); }

  void enqueue(cl_mem input, cl_mem output) {
    if (is_vector_) {
      // It multiplies the output's old numbers by zero, which would keep a NaN.
      const float zero = 0;
      tools::check_opencl(clEnqueueFillBuffer(queue_, output, &zero, sizeof zero, 0,
                                              side_ * sizeof zero, 0, nullptr, nullptr),
                          "clEnqueueFillBuffer");
      return check_clblast(CLBlastSgemv(CLBlastLayoutRowMajor, CLBlastTransposeNo, side_, side_, 1,
                                        input, 0, side_, weights_(), 0, 1, 0, output, 0, 1, &queue_,
                                        nullptr));
    }
    check_clblast(CLBlastSgemmWithTempBuffer(
        CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, side_, side_, side_, 1,
        input, 0, side_, weights_(), 0, side_, 0, output, 0, side_, &queue_, nullptr, scratch_()));
  }

 private:
  cl_command_queue queue_;
  size_t side_;
  bool is_vector_;
  cl::Buffer weights_;
  cl::Buffer scratch_;
};

// Drivers differ in which is faster.
enum class Wait { kBlockingRead, kFinish };

class StockGemm final : public Contender {
 public:
  StockGemm(const Work& work, const char* name, const Workspace& workspace, Gemm& gemm, Wait wait)
      : Contender(work, name, Memory::kMalloc),
        gemm_(gemm),
        wait_(wait),
        queue_(tools::queue_of(workspace)),
        device_input_(tools::context_of(workspace), CL_MEM_READ_ONLY, bytes_of(input())),
        device_output_(tools::context_of(workspace), CL_MEM_READ_WRITE, bytes_of(output())) {}

  void step() override {
    queue_.enqueueWriteBuffer(device_input_, CL_FALSE, 0, bytes_of(input()), input().data);
    gemm_.enqueue(device_input_(), device_output_());
    const cl_bool blocking = wait_ == Wait::kBlockingRead ? CL_TRUE : CL_FALSE;
    queue_.enqueueReadBuffer(device_output_, blocking, 0, bytes_of(output()), output().data);
    if (wait_ == Wait::kFinish) queue_.finish();
  }

 private:
  Gemm& gemm_;
  Wait wait_;
  cl::CommandQueue queue_;
  cl::Buffer device_input_;
  cl::Buffer device_output_;
};

}  // namespace

void compare_gemm(int side, int columns, const Settings& settings) {
  const cv::Mat weights = small_integers(side, columns);
  Work work;
  work.title = cv::format("CLBlast's %s, %d x %d", columns == 1 ? "SGEMV" : "SGEMM", side, side);
  for (Example& example : work.examples) {
    example.input = small_integers(side, side);
    example.expected = example.input * weights;
  }

  const Workspace workspace;
  Gemm gemm(workspace, weights);
  const auto launch = [&](const Run& run) { gemm.enqueue(run["input"], run["output"]); };

  Contenders contenders;
  for (const auto& [name, wait] : {std::pair("stock, blocking read", Wait::kBlockingRead),
                                   std::pair("stock, read and clFinish", Wait::kFinish)}) {
    if (settings.wants(name))
      contenders.push_back(std::make_unique<StockGemm>(work, name, workspace, gemm, wait));
  }
  for (const Binding& binding : kBindings) {
    if (settings.wants(binding.name))
      contenders.push_back(std::make_unique<OnIo>(work, binding, workspace, launch));
  }
  compare(workspace, work, contenders, settings);
}

}  // namespace zcopy::real_work
