// OpenCV's OpenCL kernels on zcopy's memory. This optional header needs OpenCV 4.6 or later.
// Each call concerns OpenCV's context on the calling thread.
#ifndef ZCOPY_OPENCV_HPP
#define ZCOPY_OPENCV_HPP

#include <deque>
#include <opencv2/core.hpp>
#include <opencv2/core/ocl.hpp>
#include <zcopy/zcopy.hpp>

namespace zcopy::opencv {

// Throws if this build of OpenCV cannot use OpenCL at all.
inline void require_opencl() {
  if (cv::ocl::haveOpenCL()) return;
  throw Error(ZCOPY_ERROR_NO_DEVICE,
              "this OpenCV was built without OpenCL, as conda-forge's is, or cannot load it; use "
              "one built with WITH_OPENCL=ON, and unset OPENCV_OPENCL_RUNTIME");
}

// A workspace on the queue that OpenCV uses on this thread.
inline Workspace current_workspace(const zcopy_workspace_options& options = WorkspaceOptions()) {
  require_opencl();
  if (!cv::ocl::useOpenCL()) {
    throw Error(ZCOPY_ERROR_NO_DEVICE,
                "OpenCV is not using OpenCL; set OPENCV_OPENCL_DEVICE, as ':CPU:' for a CPU");
  }
  return Workspace::adopt(static_cast<cl_command_queue>(cv::ocl::Queue::getDefault().ptr()),
                          options);
}

// Shows memory as cv::UMat during one Bridge::run. Nothing is copied.
class Scope {
 public:
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  // The matrix and its copies last for the run. Keep a target as a reference: only then can the run
  // tell that OpenCV has replaced its memory. `row_pitch` is in bytes; zero means that rows have no
  // padding.
  cv::UMat& umat(cl_mem mem, int rows, int cols, int type, size_t row_pitch = 0) {
    const size_t row_bytes = static_cast<size_t>(cols) * CV_ELEM_SIZE(type);
    if (row_pitch == 0) row_pitch = row_bytes;
    size_t bytes = 0;
    if (mem != nullptr) clGetMemObjectInfo(mem, CL_MEM_SIZE, sizeof bytes, &bytes, nullptr);
    if (rows <= 0 || cols <= 0 || row_pitch < row_bytes ||
        row_pitch > bytes / static_cast<size_t>(rows)) {
      throw Error(ZCOPY_ERROR_OUT_OF_RANGE,
                  std::to_string(rows) + " rows of " + std::to_string(row_bytes) +
                      " bytes with a pitch of " + std::to_string(row_pitch) +
                      " do not fit a cl_mem of " + std::to_string(bytes) +
                      " bytes; check the matrix's size and type");
    }
    Shown& shown = shown_.emplace_back();
    cv::ocl::convertFromBuffer(mem, row_pitch, rows, cols, type, shown.matrix);
    // OpenCV checks the pitch that it is given, and then ignores it.
    shown.matrix.step[0] = row_pitch;
    shown.matrix.updateContinuityFlag();
    shown.original = shown.matrix;
    return shown.matrix;
  }

  cv::UMat& umat(const Buffer& buffer, int rows, int cols, int type, size_t row_pitch = 0) {
    return umat(buffer.mem(), rows, cols, type, row_pitch);
  }

 private:
  friend class Bridge;
  struct Shown {
    cv::UMat matrix;
    cv::UMat original;
  };

  explicit Scope(cl_mem placeholder) : placeholder_(placeholder) {}

  // OpenCV lets go of a kernel's matrices at some later allocation, which would keep a cl_mem alive
  // over memory that the caller has freed. So they are left holding another.
  ~Scope() {
    for (const Shown& shown : shown_) {
      if (shown.original.u == nullptr) continue;
      clRetainMemObject(placeholder_);
      clReleaseMemObject(
          static_cast<cl_mem>(std::exchange(shown.original.u->handle, placeholder_)));
    }
  }

  // OpenCV silently gives a result new memory if its size or type differs from the target's.
  void check_still_shown() const {
    for (const Shown& shown : shown_) {
      if (shown.matrix.u != shown.original.u) {
        throw Error(ZCOPY_ERROR_INVALID_ARGUMENT,
                    "OpenCV gave a matrix new memory, so its result is not in yours; give umat() "
                    "the size and type that the operation produces");
      }
    }
  }

  cl_mem placeholder_;
  std::deque<Shown> shown_;
};

// Lends a workspace's context to OpenCV, which insists on a queue of its own. One thread at a time
// may use a bridge.
class Bridge {
 public:
  // It orders OpenCV's work with an in-order queue: the workspace's, or a stream's.
  explicit Bridge(const Workspace& workspace, cl_command_queue queue = nullptr)
      : context_(context_for(workspace)),
        ours_(Stream::adopt(workspace, queue != nullptr ? queue : workspace.queue())),
        theirs_(Stream::adopt(workspace, static_cast<cl_command_queue>(context_.getQueue().ptr()))),
        placeholder_(
            Buffer::allocate(workspace, 1, ZCOPY_READ_WRITE, BufferOptions(ZCOPY_ROUTE_DEVICE))) {}

  // Calls `work(scope)` with this as OpenCV's context on the thread. Its work comes after the
  // queue's earlier work and before the queue's later work, even if it throws. This does not block,
  // though OpenCV's calls may.
  template <class Work>
  void run(Work&& work) {
    theirs_.join(ours_.join());
    try {
      const cv::ocl::OpenCLExecutionContextScope current(context_);
      Scope scope(placeholder_.mem());
      std::forward<Work>(work)(scope);
      scope.check_still_shown();
    } catch (...) {
      detail::ignore(zcopy_stream_wait(theirs_.get()));
      throw;
    }
    ours_.join(theirs_.join());
  }

 private:
  // Unlike cv::ocl::attachContext, this leaves the thread's context and our references alone.
  static cv::ocl::OpenCLExecutionContext context_for(const Workspace& workspace) {
    require_opencl();
    const auto context = cv::ocl::Context::fromHandle(workspace.context());
    size_t index = 0;
    while (index + 1 < context.ndevices() && context.device(index).ptr() != workspace.device())
      ++index;
    return cv::ocl::OpenCLExecutionContext::create(context, context.device(index));
  }

  cv::ocl::OpenCLExecutionContext context_;
  Stream ours_;
  Stream theirs_;
  Buffer placeholder_;
};

}  // namespace zcopy::opencv

#endif
