// A launch that is recorded once, with cl_khr_command_buffer, and replayed in every run.
#include <algorithm>

#include "sample.hpp"

// After zcopy's header, which chooses the OpenCL version. Newer headers hide the extension.
#define CL_ENABLE_BETA_EXTENSIONS
#include <CL/cl_ext.h>

namespace {

constexpr size_t kItems = 4096;

// The plain OpenCL of a command buffer with one launch.
class Recording {
 public:
  explicit Recording(const zcopy::Workspace& workspace) : queue_(workspace.queue()) {
    check_cl(clGetDeviceInfo(workspace.device(), CL_DEVICE_PLATFORM, sizeof(cl_platform_id),
                             &platform_, nullptr));
    release_ = function<clReleaseCommandBufferKHR_fn>("clReleaseCommandBufferKHR");
    cl_int code = CL_SUCCESS;
    commands_ = function<clCreateCommandBufferKHR_fn>("clCreateCommandBufferKHR")(1, &queue_,
                                                                                  nullptr, &code);
    check_cl(code);
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() { release_(commands_); }

  void record(const Kernel& kernel, size_t items, cl_mem in, cl_mem out) const {
    check_cl(clSetKernelArg(kernel.get(), 0, sizeof(cl_mem), &in));
    check_cl(clSetKernelArg(kernel.get(), 1, sizeof(cl_mem), &out));
    check_cl(function<clCommandNDRangeKernelKHR_fn>("clCommandNDRangeKernelKHR")(
        commands_, nullptr, nullptr, kernel.get(), 1, nullptr, &items, nullptr, 0, nullptr, nullptr,
        nullptr));
    check_cl(function<clFinalizeCommandBufferKHR_fn>("clFinalizeCommandBufferKHR")(commands_));
  }

  void replay() const {
    check_cl(function<clEnqueueCommandBufferKHR_fn>("clEnqueueCommandBufferKHR")(
        0, nullptr, commands_, 0, nullptr, nullptr));
  }

 private:
  template <class Function>
  Function function(const char* name) const {
    void* found = clGetExtensionFunctionAddressForPlatform(platform_, name);
    if (found == nullptr)
      throw std::runtime_error("the driver lacks cl_khr_command_buffer; try PoCL");
    return reinterpret_cast<Function>(found);
  }

  cl_command_queue queue_;
  cl_platform_id platform_ = nullptr;
  cl_command_buffer_khr commands_ = nullptr;
  clReleaseCommandBufferKHR_fn release_ = nullptr;
};

}  // namespace

bool sample() {
  const zcopy::Workspace workspace;
  const Kernel twice(workspace, R"(
    kernel void twice(global const int* x, global int* y) {
      y[get_global_id(0)] = 2 * x[get_global_id(0)];
    })");
  zcopy::HostVector<cl_int> x(kItems);
  zcopy::HostVector<cl_int> y(kItems);

  const auto in = zcopy::Buffer::wrap(workspace, x, ZCOPY_READ);
  const auto out = zcopy::Buffer::wrap(workspace, y, ZCOPY_WRITE);
  const Recording recording(workspace);
  recording.record(twice, kItems, in.mem(), out.mem());

  zcopy::Io io(workspace);
  io.set_input("x", in);
  io.set_output("y", out);
  bool is_right = true;
  for (cl_int step = 1; step <= 100; ++step) {
    std::fill(x.begin(), x.end(), step);
    io.run([&](auto&) { recording.replay(); });
    is_right = is_right && std::count(y.begin(), y.end(), 2 * step) == kItems;
  }

  std::cout << workspace.device_name() << ": " << zcopy_placement_name(out.placement()) << '\n';
  return is_right;
}
