// The model test's own use of OpenCL: kernels, and gates that hold them back.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "support/routes.hpp"

namespace zcopy::model {

using test::Bytes;

constexpr size_t kBytes = 2048;

// Holds queues back behind user events. A call that waits for such a queue would never return, so
// a second thread opens the gates once a call has blocked for a while. A call that should have
// waited returns before that, with its work still undone.
class Gates {
 public:
  Gates();
  ~Gates();

  cl::UserEvent add(const cl::Context& context);
  void open();
  // Returns whether the gates had to be opened for the call to return.
  bool watch(std::chrono::microseconds patience, const std::function<void()>& call);

 private:
  void open_locked();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<cl::UserEvent> closed_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  bool stopping_ = false;
  std::thread opener_;
};

// Where a kernel finds its bytes.
struct Argument {
  std::function<void(cl_kernel, cl_uint)> set;
  size_t offset = 0;
  cl_mem image = nullptr;  // Images are used through commands, which work for any format.
};

// What lasts for the whole process: two contexts on one device, and their kernels.
class Rig {
 public:
  static Rig& instance();

  // Each of these comes after the rig's last launch on the queue.
  void observe(const cl::CommandQueue& queue, const Argument& in, const cl::Buffer& witness,
               size_t bytes);
  void fill(const cl::CommandQueue& queue, const Argument& out, size_t bytes, uint8_t first);
  void bump(const cl::CommandQueue& queue, const Argument& both, size_t bytes);
  void forget_launches() { last_launch_.clear(); }

  // The images are this large, with four bytes a pixel.
  static constexpr size_t kImageWidth = 8;
  static constexpr size_t kImageRows = 4;

  Workspace in_order;
  Workspace out_of_order;
  Workspace other_context;
  Gates gates;
  const std::vector<zcopy_route> routes = test::device_routes();
  const std::string file = test::temporary_file(test::pattern(2 * kBytes, 77));

 private:
  Rig();
  template <class Enqueue>
  void after_last(const cl::CommandQueue& queue, Enqueue enqueue);
  void launch(const cl::CommandQueue& queue, const char* name, const Argument& memory, size_t bytes,
              const std::function<void(cl::Kernel&)>& set_last);

  std::map<cl_context, cl::Program> programs_;
  std::map<cl_command_queue, cl::Event> last_launch_;
};

}  // namespace zcopy::model
